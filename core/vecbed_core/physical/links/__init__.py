"""The models of a link.

To add one, subclass `Link` in a file here that ends with `MODEL = YourLink`, and give
`LinkSettings` a key with that file's name.
"""
