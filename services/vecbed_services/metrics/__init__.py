"""A run's running totals, and `/metrics`, which exports them."""
