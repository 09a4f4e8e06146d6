"""A market's devices: when they arrive, and what only they know."""
