"""When much of a run fails: where, and which settings are behind it."""

from collections import Counter

from vecbed.report import formatting
from vecbed_core.config.scenario import Scenario
from vecbed_core.config.settings import flattened

_ALARMING_SHARE = 0.2  # of the tasks
_WORTH_A_LINE = 0.15  # of the failures
_LINKS = {
    "wlan": "the RSUs' WLANs",
    "man": "the MAN",
    "wan": "the WAN",
    "cellular": "the cellular link",
}
_PLACES = _LINKS | {
    "edge": "the edge servers",
    "cloud": "the cloud",
    "onboard": "the vehicles' own processors",
    "orchestrator": "the orchestrator",
    "cell": "the cells",
}
# By cause. Keys that a scenario does not have, or that a place has no use for, are passed over.
_SETTINGS = {
    "network": ["links.{place}.bandwidth", "links.{place}.buffer"],
    "loss": ["links.{place}.loss"],
    "capacity": ["{place}.vms", "{place}.cores", "{place}.speed", "apps.{app}.{place}_share"],
    "mobility": ["road.{cell}", "links.wlan.bandwidth"],
    "timeout": [
        "timeouts.task",
        "links.{place}.bandwidth",
        "links.{place}.propagation",
        "{place}.speed",
        "{place}.cores",
    ],
    "decision_timeout": ["timeouts.decision", "control.latency"],
    "decision_shed": [],
    "decision_error": [],
    "service_error": ["apps.{app}.service", "apps.{app}.service.{place}", "apps.{app}.payloads"],
    "route_closed": ["onboard.open", "road.{cover}"],
    "blocked": ["cell.compute", "cell.bandwidth"],
    "uncached": ["cell.storage", "cell.cached"],
    "uncovered": ["road.range", "road.{cover}"],
    "expired": ["timeouts.offer", "control.latency"],
    "outage": [],
}


def lines(scenario: Scenario, failures: Counter[tuple[str, str]], tasks: int) -> list[str]:
    """`failures` counts tasks by cause and place. A market's refusals are no failures."""
    failures = Counter({key: count for key, count in failures.items() if key[0] in _SETTINGS})
    if failures.total() <= _ALARMING_SHARE * tasks:
        return []
    return [
        f"{count / tasks:.1%} of tasks failed{f' at {_PLACES[place]}' if place != 'none' else ''}: "
        f"{formatting.CAUSE_LABELS[cause]}. {_behind(scenario, cause, place)}".rstrip()
        for rank, ((cause, place), count) in enumerate(failures.most_common())
        if rank == 0 or count >= _WORTH_A_LINE * failures.total()
    ]


def _behind(scenario: Scenario, cause: str, place: str) -> str:
    settings, road = dict(flattened(scenario.model_dump())), scenario.road
    names = {
        "place": place,
        "cell": "sites" if road.sites else "range" if road.trace else "segment",
        "cover": "sites" if road.sites else "cover" if road.trace else "trace",
    }
    keys = dict.fromkeys(
        key.format(app=app, **names) for key in _SETTINGS[cause] for app in scenario.app_names[:3]
    )
    if place in ("wlan", "edge"):  # these may differ from site to site
        keys |= dict.fromkeys(["road.sites"] + ["edge.each"] * (place == "edge"))
    found = [
        f"{key} = {settings[key]!s:.80}" for key in keys if settings.get(key) not in (None, [])
    ]
    found += [
        f"events.{index} ({event.label})"
        for index, event in enumerate(scenario.events)
        if event.affects("edge" if place == "cell" else place)
        or event.service
        or (event.kind.modulates_arrivals and cause in ("network", "capacity", "blocked"))
    ][:3]
    return f"See {', '.join(found)}." if found else ""
