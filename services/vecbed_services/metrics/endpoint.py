"""The HTTP server behind `/metrics`. It knows who scrapes it, so that none misses the end."""

import errno
from time import monotonic
from typing import Any

from prometheus_client import CollectorRegistry, make_wsgi_app

from vecbed_core.errors import InputError
from vecbed_proto.channels import METRICS_PORTS
from vecbed_services.metrics.wsgi import HttpServer

_USUAL_GAP_S = 15.0  # assumed of a Prometheus that has scraped only once
_LONGEST_GAP_S = 60.0
_MOST_SCRAPERS = 100


class Endpoint:
    """With no port it takes the first free one of those that `vecbed monitor` scrapes, or any."""

    def __init__(self, registry: CollectorRegistry, host: str, port: int | None) -> None:
        self._app = make_wsgi_app(registry)
        self._scrapers: dict[str, tuple[float, float]] = {}  # the last visit, and the next by when
        ports = [*METRICS_PORTS, 0] if port is None else [port]
        self._server = self._listen(host.strip("[]"), ports)
        self.url = f"{self._server.url}/metrics"

    def awaited(self, since_s: float) -> bool:
        """Whether a regular scraper has yet to come back since this reading of the clock."""
        now_s = monotonic()
        return any(last_s < since_s and now_s < by_s for last_s, by_s in [*self._scrapers.values()])

    def close(self) -> None:
        self._server.close()

    def _listen(self, host: str, ports: list[int]) -> HttpServer:
        try:
            return HttpServer(host, ports[0], self._serve)
        except (OSError, TypeError) as error:
            if not isinstance(error, OSError) or error.errno not in (
                errno.EADDRINUSE,
                errno.EACCES,
            ):
                raise InputError(
                    f"metrics-host: '{host:.80}' is no address of this machine. 0.0.0.0 is all."
                ) from None
            if ports[1:]:
                return self._listen(host, ports[1:])
            raise InputError(
                f"metrics-port: cannot listen on {ports[0]}: {error.strerror}. "
                "Choose another, or 0 for any free port."
            ) from None

    def _serve(self, environ: dict[str, Any], start_response: Any) -> Any:
        who, now_s = environ.get("HTTP_USER_AGENT", ""), monotonic()
        response = self._app(environ, start_response)
        gap_s = _USUAL_GAP_S * who.startswith("Prometheus")
        if who in self._scrapers:
            gap_s = min(_LONGEST_GAP_S, now_s - self._scrapers[who][0])
        if who in self._scrapers or len(self._scrapers) < _MOST_SCRAPERS:
            self._scrapers[who] = now_s, now_s + 1.2 * gap_s + 2
        return response
