"""Training for the pricing paper's learners. It needs the `rl` extra, and its own process."""
