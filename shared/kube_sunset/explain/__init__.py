"""Why each node stays, what that costs, and what else could be saved."""
