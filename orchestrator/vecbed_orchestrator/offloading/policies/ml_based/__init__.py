"""`ml-based`, and the fitting of its models."""
