"""`vecbed inject`: adding an event to a run that is under way."""

import json
import os
import queue
import re
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from hmac import compare_digest
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from vecbed.inputs import scenario_file, yaml_text
from vecbed_core.config import units
from vecbed_core.config.scenario import Scenario
from vecbed_core.errors import InputError
from vecbed_proto.channels import LOOPBACK

LEAD_S = 0.5  # of real time, in which every service hears of an event and gets ready for it
_MOST_BYTES = 1_000_000
_PATIENCE_S = 60.0


def inject(folder: str | os.PathLike[str], event: str | Mapping[str, Any]) -> dict[str, Any]:
    """Do what `vecbed inject` does. Returns the event as the run's scenario now has it."""
    given = yaml_text.parse(event, "the event") if isinstance(event, str) else event
    if not isinstance(given, Mapping):
        raise InputError("expected one event, such as '{what: cloud-down, for: 5 s}'.")
    not_running = f"no live run is under way in {folder}."
    try:
        listing = json.loads(Path(folder, "live.json").read_bytes())
        connection = HTTPConnection(LOOPBACK, urlsplit(listing["events"]).port, timeout=_PATIENCE_S)
        headers = {"Authorization": f"Bearer {listing['token']}"}
        connection.request("POST", "/events", json.dumps(dict(given), default=str), headers)
        with connection.getresponse() as response:
            answer: dict[str, Any] = json.load(response)
    except PermissionError:
        raise InputError(f"only the user who started the run in {folder} can change it.") from None
    except OSError, HTTPException, ValueError, KeyError, TypeError:
        raise InputError(not_running) from None
    if response.status != 200:
        raise InputError(not_running if response.status == 401 else answer["error"])
    return answer


def with_event(scenario: Scenario, given: Any, earliest_s: float) -> Scenario:
    """With no `at`, the event starts at the earliest."""
    if not isinstance(given, dict):
        raise InputError("expected one event, as a JSON object.")
    earliest = units.TIME.write(round(earliest_s, 3))
    event = {"at": earliest} | {str(key).lower(): value for key, value in given.items()}
    settings = scenario.model_dump() | {"arrivals": None}
    try:
        events = [*(each.model_dump() for each in scenario.events), event]
        checked = scenario_file.load(settings, [("events", events)], read_inputs=False)
    except InputError as error:
        raise InputError(re.sub(r"(?m)^events\.\d+(\.|: )", "", str(error))) from None
    added = checked.events[-1]
    if added.at_s < round(earliest_s, 3):
        raise InputError(f"at: the run is under way, so the earliest is {earliest}. Leave it out.")
    # The run's end was worked out from `arrivals`, and would now come out otherwise.
    arrivals = None if added.kind.modulates_arrivals else scenario.arrivals
    return scenario.model_copy(update={"events": [*scenario.events, added], "arrivals": arrivals})


class Inbox:
    """Takes events over HTTP, on loopback and with the run's token. Always `close` it."""

    def __init__(self, token: str) -> None:
        from vecbed_services.metrics.wsgi import HttpServer

        self._authorization = f"Bearer {token}".encode()
        self._waiting: queue.SimpleQueue[tuple[Any, Future[Any]]] = queue.SimpleQueue()
        self._server = HttpServer(LOOPBACK, 0, self._serve)
        self.url = f"{self._server.url}/events"

    def handle(self, apply: Callable[[Any], dict[str, Any]]) -> None:
        """Call it from the run's own loop."""
        while not self._waiting.empty():
            given, answer = self._waiting.get()
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(apply(given))
                except InputError as error:
                    answer.set_exception(error)

    def close(self) -> None:
        def refuse(given: Any) -> dict[str, Any]:
            raise InputError("the run has ended.")

        self._server.close()
        self.handle(refuse)

    def _serve(self, environ: dict[str, Any], start_response: Any) -> list[bytes]:
        status, body = self._answer(environ)
        start_response(status, [("Content-Type", "application/json")])
        return [json.dumps(body).encode()]

    def _answer(self, environ: dict[str, Any]) -> tuple[str, Any]:
        if not compare_digest(environ.get("HTTP_AUTHORIZATION", "").encode(), self._authorization):
            return "401 Unauthorized", {"error": "this call needs the run's token."}
        answer: Future[Any] = Future()
        try:
            if not 0 < (size := int(environ.get("CONTENT_LENGTH") or 0)) <= _MOST_BYTES:
                raise InputError(f"POST an event of up to {_MOST_BYTES:,} bytes.")
            self._waiting.put((json.loads(environ["wsgi.input"].read(size)), answer))
            return "200 OK", answer.result(_PATIENCE_S / 2)
        except (ValueError, RecursionError) as error:
            return "400 Bad Request", {"error": str(error)}
        except TimeoutError:
            answer.cancel()
            return "503 Service Unavailable", {"error": "the run is too far behind to take it."}
