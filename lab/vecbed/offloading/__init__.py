"""What is counted and drawn of a run that offloads tasks."""
