"""The RSU and the cloud of a run that offloads tasks, and its metrics."""
