"""Finding a policy by its name, and loading and shipping a user's code."""
