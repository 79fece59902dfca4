"""Advice as people and programs read it."""
