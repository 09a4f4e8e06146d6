"""`ppo`, `mb-ppo` and `adrap`: the pricing paper's reinforcement learners."""
