"""Kubernetes objects as the API serves them, with only the fields that are read.

Decoding into these structs skips every other field, so environment variables and arguments are
never held, and encoding them again gives the stripped snapshot.
"""
