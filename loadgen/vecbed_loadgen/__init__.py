"""Vehicles: the tasks they create and what they do with them."""
