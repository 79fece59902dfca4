"""The node groups and autoscaler settings that a cluster should have, found by backtests."""
