"""The search for the cheapest plan, and a bound on how cheap one can be."""
