"""One module for each of kube-scheduler's default plugins, under its name."""
