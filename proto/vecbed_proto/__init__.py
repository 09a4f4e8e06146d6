"""The gRPC contract, package `vecbed.v1`, and the stubs that `make proto` generates from it."""
