"""The live clock: a gRPC host for any nodes, and the frames between hosts."""
