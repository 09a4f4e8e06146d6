"""The model's shared parts. Nothing here opens a socket, reads a clock or imports Ray."""
