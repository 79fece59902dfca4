"""The requests that usage calls for, and the pods that a VerticalPodAutoscaler would update."""
