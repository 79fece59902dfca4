"""What holds money in a cluster, how to fix it, and what the fix would save."""
