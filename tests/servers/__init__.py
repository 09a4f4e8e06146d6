"""Orchestrators that run as processes of their own, and the way that tests start them."""
