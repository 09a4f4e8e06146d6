"""Classifiers that learn from a stream of samples with two classes, 0 and 1."""
