"""A scenario's settings, checked, and the units and distributions that they are written in."""
