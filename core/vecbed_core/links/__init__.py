"""The models of a link. To add one, subclass `Link` here and give it a key in `settings.py`."""
