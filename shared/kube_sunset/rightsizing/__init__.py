"""Which pods to restart or resize to match their VerticalPodAutoscaler."""
