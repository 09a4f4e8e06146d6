"""The files that a scenario names: a trace of vehicles, RSU sites, and tasks to replay."""
