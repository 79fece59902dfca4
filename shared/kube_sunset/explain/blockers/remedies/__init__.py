"""One module for each family of causes: how it reads, and the cluster without it."""
