"""Which pods may be evicted, and what holds the others."""
