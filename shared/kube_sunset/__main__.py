"""`python -m kube_sunset`."""

from kube_sunset.cli import main

main()
