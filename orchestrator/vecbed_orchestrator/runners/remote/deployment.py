"""How a user's server is reached: its replicas, their TLS, and its token."""

import os
import re
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import certifi

from vecbed_core.config import units
from vecbed_core.errors import InputError
from vecbed_orchestrator.options import quantity
from vecbed_proto.channels import listening
from vecbed_proto.client.connections import Address, Tls

_KEY = "policy_options.grpc"
_HOST = r"\[[0-9a-f:.]+\]|[\w.-]+"
_ADDRESS = re.compile(rf"(?:(grpcs?)://)?({_HOST}):(\d{{1,5}})/?", re.ASCII | re.IGNORECASE)
_MOST_REPLICAS = 64
_MOST_PEM_BYTES = 4_000_000
_START_UP_S = 3.0  # for a server that was started a moment before the run


@dataclass(frozen=True)
class Deployment:
    """It holds secrets, so it goes to the orchestrator's process and nowhere else."""

    addresses: list[Address]
    watchdog_s: float
    token: str | None = field(repr=False)

    def without_secrets(self, text: str) -> str:
        """A server may quote the token in its errors."""
        return text.replace(self.token, "[the token]") if self.token else text

    def check_reachable(self) -> None:
        for address in self.addresses:
            why = listening(address.host, address.port, _START_UP_S) or _handshake(address)
            if why:
                raise InputError(f"policy: cannot reach the server at {address}: {why}.")


def read_deployment(url: str, options: Mapping[str, Any]) -> Deployment:
    scheme = url.partition(":")[0].lower()
    if scheme == "grpc" and (given := {"ca", "cert", "key", "server_name"} & options.keys()):
        raise InputError(f"{_KEY}.{min(given)}: this is for TLS, so give the server as grpcs://.")
    tls = _tls(options) if scheme == "grpcs" else None
    others = options.get("replicas", [])
    if not isinstance(others, list) or len(others) >= _MOST_REPLICAS:
        raise InputError(
            f"{_KEY}.replicas: expected a list of up to {_MOST_REPLICAS - 1} more addresses, "
            "such as [host2:50051]."
        )
    places = [_place("policy", url, scheme)]
    places += [_place(f"{_KEY}.replicas", str(each), scheme) for each in others]
    addresses = [Address(host, port, tls) for host, port in dict.fromkeys(places)]
    watchdog = options.get("watchdog", "10 s")
    watchdog_s = quantity(f"{_KEY}.watchdog", watchdog, units.TIME, 0.001, 86_400)
    token = (
        token_from(f"{_KEY}.token_env", options["token_env"]) if "token_env" in options else None
    )
    if token and not tls and not all(is_loopback(each.host) for each in addresses):
        raise InputError(f"{_KEY}.token_env: a token leaves this machine only over grpcs://.")
    return Deployment(addresses, watchdog_s, token)


def _place(key: str, text: str, scheme: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(text)
    if not match or not 0 < int(match[3]) < 65536 or (match[1] or scheme).lower() != scheme:
        got = "one with credentials in it" if "@" in text else f"'{text:.80}'"
        raise InputError(f"{key}: expected {scheme}://host:port, got {got}.")
    return match[2].lower(), int(match[3])


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def token_from(key: str, name: object) -> str:
    """The name is shown only if it cannot be a token that was given in its place."""
    is_name = re.fullmatch(r"[A-Z][A-Z_]{0,60}\d?", str(name))
    variable = f"the environment variable {name if is_name else 'that it names'}"
    if not (token := os.environ.get(str(name), "").strip().removeprefix("Bearer ")):
        raise InputError(f"{key}: {variable} is not set, or is empty.")
    if not re.fullmatch(r"[!-~]{1,16384}", token):
        raise InputError(f"{key}: {variable} must hold one word of printable ASCII.")
    return token


def _tls(options: Mapping[str, Any]) -> Tls:
    if "key" in options and "cert" not in options:
        raise InputError(f"{_KEY}.key: give cert as well.")
    name = options.get("server_name")
    if name is not None and not re.fullmatch(_HOST, str(name), re.ASCII):
        raise InputError(f"{_KEY}.server_name: expected a host's name, got {name!r:.60}.")
    files = {"ca": certifi.where(), "key": options.get("cert")} | dict(options)
    ca, cert, key = (_pem(each, files.get(each)) for each in ("ca", "cert", "key"))
    assert ca is not None
    if cert is not None:
        try:
            own, private = (Path(str(files[each])).expanduser() for each in ("cert", "key"))
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(own, private, password="")
        except ssl.SSLError:
            raise InputError(
                f"{_KEY}.key: it must be the private key of cert, with no passphrase."
            ) from None
    return Tls(ca, cert, key, name and str(name))


def _pem(key: str, name: object) -> bytes | None:
    if name is None:
        return None
    if not isinstance(name, str) or "-----" in name or len(name) > 1000:
        raise InputError(f"{_KEY}.{key}: give a file's name. Scenarios are saved with results.")
    try:
        with Path(name).expanduser().open("rb") as file:
            content = file.read(_MOST_PEM_BYTES)
    except OSError as error:
        raise InputError(f"{_KEY}.{key}: cannot read {name:.200}: {error.strerror}.") from None
    what = "PRIVATE KEY" if key == "key" else "CERTIFICATE"
    if f"{what}-----".encode() not in content:
        raise InputError(f"{_KEY}.{key}: {name} holds no {what.lower()} in PEM form.")
    return content


def _handshake(address: Address) -> str | None:
    """What is wrong with the server's certificate, if anything. Its own demands show later."""
    if address.tls is None:
        return None
    host, context = address.host.strip("[]"), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as libcurl has it
    context.set_alpn_protocols(["h2"])
    try:
        context.load_verify_locations(cadata=address.tls.ca.decode("ascii", "ignore"))
        with socket.create_connection((host, address.port), _START_UP_S) as plain:
            context.wrap_socket(plain, server_hostname=address.tls.server_name or host).close()
    except ssl.SSLCertVerificationError as error:
        hint = "server_name" if "mismatch" in error.verify_message else "ca"
        return (
            f"its certificate was refused ({error.verify_message.rstrip('.')}). See {_KEY}.{hint}"
        )
    except OSError as error:
        if address.tls.cert is None:  # or the server may only have missed ours
            return f"TLS failed ({error}). Give grpc:// if it has none, or {_KEY}.cert if it asks"
    return None
