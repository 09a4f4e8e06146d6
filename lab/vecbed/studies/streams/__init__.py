"""The study of stream classifiers. `vecbed.streams` has its public names."""
