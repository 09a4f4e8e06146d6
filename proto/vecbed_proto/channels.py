"""gRPC settings shared by all of vecbed's own servers and channels."""

LOOPBACK = "127.0.0.1"
SERVICE = "vecbed.v1.Host"

# With port reuse, two runs could silently share a port.
SERVER_OPTIONS = [("grpc.so_reuseport", 0), ("grpc.enable_channelz", 0)]
CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.enable_channelz", 0),
    ("grpc.initial_reconnect_backoff_ms", 50),
    ("grpc.max_reconnect_backoff_ms", 1000),
]
