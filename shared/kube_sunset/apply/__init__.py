"""Carries out a plan on a live cluster. The cluster itself records how far it has come."""
