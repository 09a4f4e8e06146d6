"""`thompson`, the default pricing policy."""
