"""A market's RSU, its messages on the wire, and its metrics."""
