"""A gRPC client on libcurl, for calling users' servers.

A call costs a fraction of what it does through grpcio, and the sockets are in reach, so that an
answer can be timed by when it came and not by when it was read.
"""
