"""The only source of a price, a bill or a saving."""
