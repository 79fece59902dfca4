"""The search for the cheapest proposals. `strategies` is the way in."""
