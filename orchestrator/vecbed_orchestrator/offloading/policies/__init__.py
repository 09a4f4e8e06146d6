"""The built-in offloading policies: a file or a folder for each, named in its `NAMES`."""
