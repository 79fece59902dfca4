"""Which pods to move, in which order, and in which batches."""
