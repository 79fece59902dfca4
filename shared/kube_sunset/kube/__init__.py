"""Everything that reads Kubernetes objects or calls an API server."""
