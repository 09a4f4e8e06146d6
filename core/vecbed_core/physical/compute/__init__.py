"""The processors of servers."""
