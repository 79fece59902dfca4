"""One module for each of kube-scheduler's default plugins, under its name.

`scheduler.registry` lists them in upstream's order.
"""
