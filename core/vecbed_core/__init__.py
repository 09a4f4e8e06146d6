"""The model's shared parts. Nothing here opens a file or a socket, or reads a clock."""
