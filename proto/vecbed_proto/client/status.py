"""How a gRPC call ended, from its trailers, or else from HTTP's status or libcurl's error."""

from typing import Final, NamedTuple
from urllib.parse import unquote_to_bytes

import pycurl

OK: Final = 0
CANCELLED: Final = 1
UNKNOWN: Final = 2
DEADLINE_EXCEEDED: Final = 4
PERMISSION_DENIED: Final = 7
RESOURCE_EXHAUSTED: Final = 8
FAILED_PRECONDITION: Final = 9
UNIMPLEMENTED: Final = 12
INTERNAL: Final = 13
UNAVAILABLE: Final = 14
UNAUTHENTICATED: Final = 16

# Who gave a status.
SERVER: Final = 0
MALFORMED: Final = 1  # we did, as the answer broke gRPC's rules or limits
BROKEN: Final = 2  # we did, as the connection failed after the call may have been sent
UNREACHED: Final = 3  # we did, as no connection could be made
REFUSED: Final = 4  # we did, as a connection that was ending turned the call away unseen

MAX_MESSAGE_BYTES: Final = 4 << 20

# As gRPC's specification maps them.
_BY_HTTP: Final = {400: INTERNAL, 401: UNAUTHENTICATED, 403: PERMISSION_DENIED, 404: UNIMPLEMENTED}
_BY_HTTP.update(dict.fromkeys([429, 502, 503, 504], UNAVAILABLE))
_BY_RESET: Final = {"CANCEL": CANCELLED, "ENHANCE_YOUR_CALM": RESOURCE_EXHAUSTED}
_BEFORE_SENDING: Final = {
    pycurl.E_COULDNT_RESOLVE_HOST,
    pycurl.E_COULDNT_CONNECT,
    pycurl.E_OPERATION_TIMEDOUT,  # only connecting has a time limit
    pycurl.E_SSL_CONNECT_ERROR,
    pycurl.E_SSL_CERTPROBLEM,
    pycurl.E_SSL_CACERT_BADFILE,
    pycurl.E_PEER_FAILED_VERIFICATION,
}
_STREAM_WAS_RESET: Final = 92  # CURLE_HTTP2_STREAM


class Status(NamedTuple):
    code: int
    details: str
    origin: int = SERVER


SUCCEEDED: Final = Status(OK, "")
TOO_LARGE: Final = Status(RESOURCE_EXHAUSTED, "a message was larger than 4 MiB", MALFORMED)


def status_of(lines: list[bytes], error: int, text: str) -> Status:
    """`lines` are the response's headers and trailers."""
    if error == pycurl.E_FILESIZE_EXCEEDED:
        return TOO_LARGE
    if b"grpc-status: 0\r\n" in lines:
        return SUCCEEDED
    fields = {name: value.strip() for name, _, value in [line.partition(b":") for line in lines]}
    if code := fields.get(b"grpc-status"):
        details = unquote_to_bytes(fields.get(b"grpc-message", b"")).decode(errors="replace")
        return Status(int(code) if code.isdigit() and int(code) <= 16 else UNKNOWN, details)
    if lines and (http := int(lines[0].split()[1])) != 200:
        return Status(_BY_HTTP.get(http, UNKNOWN), f"HTTP status {http}")
    if error in _BEFORE_SENDING:
        return Status(UNAVAILABLE, text, UNREACHED)
    if error == pycurl.E_SEND_FAIL_REWIND or "REFUSED_STREAM" in text:
        return Status(UNAVAILABLE, text, REFUSED)
    if error == _STREAM_WAS_RESET:
        return Status(next((c for name, c in _BY_RESET.items() if name in text), INTERNAL), text)
    if error:
        return Status(UNAVAILABLE, text or f"libcurl's error {error}", BROKEN)
    return Status(INTERNAL, "the response had no gRPC status")
