"""Which Kubernetes nodes to retire or swap, and how."""
