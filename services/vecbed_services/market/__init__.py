"""A market's RSU, and its metrics."""
