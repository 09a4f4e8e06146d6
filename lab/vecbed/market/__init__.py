"""What is counted and drawn of a market."""
