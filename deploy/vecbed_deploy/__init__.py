"""Which nodes run where, and the Ray actors that host them."""
