"""The HTTP server behind `/metrics`. It knows who scrapes it, so that none misses the end."""

import threading
from socketserver import ThreadingMixIn
from time import monotonic
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from prometheus_client import CollectorRegistry, make_wsgi_app

from vecbed_core.errors import InputError
from vecbed_proto.channels import LOOPBACK, METRICS_PORTS

_USUAL_GAP_S = 15.0  # assumed of a Prometheus that has scraped only once
_LONGEST_GAP_S = 60.0
_MOST_SCRAPERS = 100


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Quiet(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


class Endpoint:
    """With no port it takes the first free one of those that `vecbed monitor` scrapes, or any."""

    def __init__(self, registry: CollectorRegistry, port: int | None) -> None:
        self._app = make_wsgi_app(registry)
        self._scrapers: dict[str, tuple[float, float]] = {}  # the last visit, and the next by when
        self._server = self._listen([*METRICS_PORTS, 0] if port is None else [port])
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        self.url = f"http://{LOOPBACK}:{self._server.server_port}/metrics"

    def awaited(self, since_s: float) -> bool:
        """Whether a regular scraper has yet to come back since this reading of the clock."""
        now_s = monotonic()
        return any(last_s < since_s and now_s < by_s for last_s, by_s in [*self._scrapers.values()])

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _listen(self, ports: list[int]) -> WSGIServer:
        try:
            return make_server(LOOPBACK, ports[0], self._serve, _Server, _Quiet)
        except OSError as error:
            if ports[1:]:
                return self._listen(ports[1:])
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
