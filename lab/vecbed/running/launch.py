"""Getting a live run's services ready, on a private Ray or on a cluster."""

import contextlib
import json
import os
import pickle
import secrets
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from vecbed import storage
from vecbed.running.interrupts import Interrupts
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.trace_ids import TraceIds
from vecbed_core.errors import RunError
from vecbed_core.offloading.config import OffloadingScenario
from vecbed_deploy.live.plan import Plan, ProcessContext
from vecbed_deploy.live.ray_session import START_TIMEOUT_S, RaySession, address_or_jobs
from vecbed_deploy.placement import machine_of_each_host, sharded
from vecbed_orchestrator.loading import registry
from vecbed_orchestrator.loading.policy_bundle import PolicyBundle
from vecbed_orchestrator.loading.registry import BUILT_IN
from vecbed_orchestrator.loading.user_code import Given

if TYPE_CHECKING:
    from vecbed_deploy.live.driver import LiveRun


def launch(
    scenario: Scenario,
    given: Given,
    address: str | None,
    trace_ids: TraceIds | None,
    interrupts: Interrupts,
    cleanup: contextlib.ExitStack,
) -> tuple[Scenario, LiveRun]:
    """Also returns the scenario with its numbers of actors filled in."""
    address, token = address_or_jobs(address), secrets.token_hex(32)
    if registry.is_remote(scenario.policy):
        policy: object = registry.deployment_of(scenario)
    else:
        has_files = address and scenario.policy not in BUILT_IN
        policy = PolicyBundle.pack(given, scenario if has_files else None)
    real = b""
    if isinstance(scenario, OffloadingScenario) and scenario.has_real_software:
        from vecbed_deploy.live.real_bundle import RealBundle

        real = pickle.dumps(RealBundle.pack(scenario, address is not None))
    ray = cleanup.enter_context(contextlib.closing(RaySession(address)))
    places: list[tuple[str, str]] = []
    if address is None:
        scenario = sharded(scenario, os.process_cpu_count() or 1)
    else:
        machines = _wait(ray.machines, interrupts)
        scenario = sharded(scenario, sum(each.resources.get("CPU", 0) for each in machines))
        places = [(each.id, each.address) for each in machine_of_each_host(scenario, machines)]
    home = None if places else ProcessContext()
    parts = pickle.dumps(scenario), scenario.services, pickle.dumps(policy)
    ray.start(Plan(*parts, token, home, places, secrets.token_hex(16), trace_ids, real))
    import vecbed.running.recorder  # noqa: F401 - slow to import, so done while Ray starts
    from vecbed_deploy.live.driver import LiveRun

    live = LiveRun(scenario, ray, _wait(ray.endpoints, interrupts), token, bool(places))
    cleanup.callback(live.close)
    live.connect()
    return scenario, live


def list_services(
    live: LiveRun, path: Path, urls: dict[str, str], cleanup: contextlib.ExitStack
) -> None:
    """Keep `live.json` up to date while the run goes. Only its owner may read the token."""

    def write() -> None:
        services = [
            {key: getattr(line.endpoint, key) for key in ("name", "address", "pid")}
            for line in live.clients
        ]
        listing = {**urls, "token": live.token, "services": services}
        storage.replace(path / "live.json", json.dumps(listing, indent=2), mode=0o600)

    live.on_rejoin = write
    write()
    cleanup.callback((path / "live.json").unlink, missing_ok=True)


def clocks(live: LiveRun) -> list[dict[str, Any]]:
    return [
        {
            "address": line.endpoint.address,
            "clock_offset_s": line.offset_s,
            "clock_error_ms": 1000 * line.error_s,
            "clock_drift_ms": 1000 * line.drift_s,
        }
        for line in live.clients
    ]


def _wait[T](poll: Callable[[float], T | None], interrupts: Interrupts) -> T:
    give_up_s = monotonic() + START_TIMEOUT_S
    while (found := poll(0.1)) is None:
        interrupts.check()
        if monotonic() > give_up_s:
            raise RunError(f"the services did not start within {START_TIMEOUT_S:.0f} s.")
    return found
