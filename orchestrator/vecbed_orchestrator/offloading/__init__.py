"""The orchestrator that routes tasks, and the policies that decide for it."""
