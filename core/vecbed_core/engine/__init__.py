"""The discrete-event engine: events, nodes, random draws and the tasks in flight."""
