"""What is shared by all of vecbed's own servers and channels."""

import socket
from time import monotonic, sleep

LOOPBACK = "127.0.0.1"
SERVICE = "vecbed.v1.Host"
METRICS_PORTS = range(9464, 9472)
REACH_TIMEOUT_S = 10.0

# With port reuse, two runs could silently share a port.
SERVER_OPTIONS = [("grpc.so_reuseport", 0), ("grpc.enable_channelz", 0)]
CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.enable_channelz", 0),
    ("grpc.initial_reconnect_backoff_ms", 50),
    ("grpc.max_reconnect_backoff_ms", 1000),
]


def credentials(token: str) -> tuple[tuple[str, str], ...]:
    """The metadata of a call."""
    return (("authorization", f"Bearer {token}"),)


def listening(host: str, port: int, timeout_s: float) -> str | None:
    """Why nothing accepts a connection there within the time, or None if something does."""
    give_up_s = monotonic() + timeout_s
    while True:
        try:
            socket.create_connection((host.strip("[]"), port), timeout_s).close()
        except (OSError, UnicodeError, OverflowError) as error:
            if monotonic() > give_up_s:
                return str(error)
            sleep(0.1)
        else:
            return None
