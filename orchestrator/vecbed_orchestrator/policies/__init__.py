"""The built-in offloading policies, one to a file, each named in its own `NAMES`."""
