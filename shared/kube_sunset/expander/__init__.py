"""Which node group to grow for the Pending pods."""
