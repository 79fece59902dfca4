"""The order of evictions and their batches."""
