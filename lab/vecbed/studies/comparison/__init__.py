"""Comparing runs, over seeds."""
