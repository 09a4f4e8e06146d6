"""The orchestrator node, and the policies that decide for it."""
