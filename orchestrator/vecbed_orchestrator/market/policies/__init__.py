"""The built-in pricing policies: a file or a folder for each, named in its `NAMES`."""
