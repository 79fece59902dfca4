"""What a fleet must have room for, beyond the pods that run now. `scenarios` has the list."""
