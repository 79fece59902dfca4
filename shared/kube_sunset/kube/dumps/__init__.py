"""Splits saved files into objects, a few megabytes at a time, whatever their size."""
