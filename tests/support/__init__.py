"""What the tests share: sample data, object builders and a real control plane."""
