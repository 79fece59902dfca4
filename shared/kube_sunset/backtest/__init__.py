"""What a configuration of node groups would have cost over a cluster's history."""
