"""`vecbed calibrate`: from a run with real services to a twin that needs none."""
