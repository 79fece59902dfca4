"""Node packing and the cost table."""
