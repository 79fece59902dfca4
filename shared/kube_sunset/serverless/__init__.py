"""The use cases of the deployed system, one for each function, and what they store."""
