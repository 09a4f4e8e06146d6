"""A market's orchestrator, and the policies that make its offers."""
