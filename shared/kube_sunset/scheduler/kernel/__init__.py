"""The compiled loop that filters, scores and binds."""
