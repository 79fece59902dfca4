"""kube-scheduler, one pod and one node at a time. It is slow so that it can be plain."""
