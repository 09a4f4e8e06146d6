"""Task offloading: its settings, its tasks, its messages and its rows."""
