"""What is made of many runs: sweeps, comparisons, stress tests, checks and training."""
