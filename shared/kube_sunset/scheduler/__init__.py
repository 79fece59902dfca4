"""What kube-scheduler will do."""
