"""Which nodes may be retired, in what order and when."""
