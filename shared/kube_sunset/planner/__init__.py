"""From a situation to a checked plan. `pipeline` tells the whole story."""
