"""What the hosts need of the user's machine to call real services, and the checks made first."""

import os
import socket
import ssl
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import certifi

from vecbed_core.errors import InputError
from vecbed_core.offloading.config import OffloadingScenario
from vecbed_core.offloading.services import Client, Endpoint, Function
from vecbed_orchestrator.loading import policy_bundle, user_code
from vecbed_orchestrator.runners.remote.deployment import is_loopback, token_from
from vecbed_proto.channels import listening

_REACH_S = 1.0


@dataclass(frozen=True)
class RealBundle:
    ca: bytes
    tokens: dict[str, str] = field(repr=False)  # by app
    cwd: str
    files: dict[str, bytes] = field(repr=False)  # for a cluster's hosts, by their full paths here

    @classmethod
    def pack(cls, scenario: OffloadingScenario, for_cluster: bool) -> RealBundle:
        """A cluster's hosts check their own services and ports, as their addresses are theirs."""
        tokens, paths, services = {}, set[Path](), services_of(scenario)
        for service, name in services.items():
            if isinstance(service, Function):
                paths |= _sources(f"apps.{name}.service", service)
        for name, app in scenario.apps.items():
            paths |= {*payload_files(scenario, name)}
            if app.token_env is not None:
                tokens[name] = token_from(f"apps.{name}.token_env", app.token_env)
                _check_token_stays_safe(name, services_of(scenario, [name]))
        ca = b""
        if any(isinstance(each, Endpoint) and each.secure for each in services):
            ca = Path(os.environ.get("SSL_CERT_FILE") or certifi.where()).read_bytes()
        if not for_cluster:
            check(services, scenario.clients, ca)
            return cls(ca, tokens, os.getcwd(), {})
        paths |= {
            path.absolute() for path in policy_bundle.with_listed_files(scenario, {}).values()
        }
        return cls(ca, tokens, os.getcwd(), {str(path): path.read_bytes() for path in paths})

    def unpack(self, root: Path) -> None:
        """Each file goes under `root` with its whole path."""
        under(root, self.cwd).mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            under(root, name).parent.mkdir(parents=True, exist_ok=True)
            under(root, name).write_bytes(content)


def under(root: Path, path: str | Path) -> Path:
    return root / Path(path).relative_to("/")


def payload_files(scenario: OffloadingScenario, app: str) -> list[Path]:
    return [*map(Path, scenario.arrays.get(f"payload_files/{app}", []))]


def services_of(
    scenario: OffloadingScenario, apps: Iterable[str] = ()
) -> dict[Endpoint | Function, str]:
    """Each with the name of an app that has it."""
    return {
        service: name
        for name in apps or scenario.apps
        for tier, rsu in scenario.servers()
        if (service := scenario.service_at(name, tier, rsu))
    }


def check(services: dict[Endpoint | Function, str], clients: list[Client], ca: bytes) -> None:
    """That each endpoint takes a connection, on which nothing is asked, and each port is free."""
    endpoints = {each.instance: each for each in services if isinstance(each, Endpoint)}.values()
    with ThreadPoolExecutor(32) as threads:
        for each, why in zip(
            endpoints, threads.map(lambda e: _down(e, ca), endpoints), strict=True
        ):
            if why:
                threads.shutdown(cancel_futures=True)
                raise InputError(
                    f"apps.{services[each]}.service: cannot reach {each.instance}: {why}. "
                    "The service must be up before the run starts."
                )
    for client in clients:
        try:
            family, *_, address = socket.getaddrinfo(client.host, client.port)[0]
            with socket.socket(family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind(address)
        except (OSError, UnicodeError) as error:
            raise InputError(cannot_listen(client, error)) from None


def cannot_listen(client: Client, error: Exception) -> str:
    why = getattr(error, "strerror", None) or error
    return f"clients: cannot listen on {client.host:.80}:{client.port}: {why}."


def _down(endpoint: Endpoint, ca: bytes) -> str | None:
    if (why := listening(endpoint.host, endpoint.port, _REACH_S)) or not endpoint.secure:
        return why
    host = endpoint.host.strip("[]")
    try:
        context = ssl.create_default_context(cadata=ca.decode("ascii", "ignore"))
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # as libcurl has it
        context.set_alpn_protocols(["h2" if endpoint.protocol == "grpc" else "http/1.1"])
        with socket.create_connection((host, endpoint.port), 5.0) as plain:
            context.wrap_socket(plain, server_hostname=host).close()
    except OSError as error:
        return f"TLS failed ({error}). SSL_CERT_FILE may name a file of the authorities to trust"
    return None


def _sources(key: str, function: Function) -> set[Path]:
    """Its file, and those beside it that it imports. An installed module has none."""
    if not function.source.endswith(".py"):
        path = Path(*function.source.split(".")).with_suffix(".py").absolute()
        return {*user_code.sources_from(path, Path.cwd())}
    if not (path := Path(function.source)).is_file():
        raise InputError(f"{key}: there is no file {path}.")
    return {*user_code.sources_from(path, path.parent)}


def _check_token_stays_safe(name: str, services: Iterable[Endpoint | Function]) -> None:
    for each in services:
        if isinstance(each, Endpoint) and not (each.secure or is_loopback(each.host)):
            raise InputError(
                f"apps.{name}.token_env: a token leaves a machine only over https:// or grpcs://."
            )
