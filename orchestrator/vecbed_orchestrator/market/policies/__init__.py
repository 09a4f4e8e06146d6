"""The built-in pricing policies, one to a file, each named in its own `NAMES`."""
