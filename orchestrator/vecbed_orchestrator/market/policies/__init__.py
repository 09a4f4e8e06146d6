"""The built-in pricing policies, one to a file."""
