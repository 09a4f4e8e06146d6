"""Everything that is read from a user's files: scenarios, traces, sites and tasks."""
