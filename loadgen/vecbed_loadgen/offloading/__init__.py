"""Vehicles that offload tasks."""
