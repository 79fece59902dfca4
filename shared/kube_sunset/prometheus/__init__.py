"""Reads a cluster's past from Prometheus, or from a store that has its query API."""
