"""Policies that are servers of the user, under the contract in `policy.proto`."""
