"""A twin's settings, from a run's scenario and its calls to real services."""

import contextlib
import re
from pathlib import Path, PurePath
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from vecbed.inputs import real_files
from vecbed.report.formatting import plural
from vecbed.studies.calibration import contention
from vecbed.studies.calibration.contention import Contention
from vecbed_core.arrays import Array, Columns
from vecbed_core.config import units
from vecbed_core.errors import InputError
from vecbed_core.offloading.calls import CUT_OFF, OK
from vecbed_core.offloading.clients import client_of
from vecbed_core.offloading.config import OffloadingScenario
from vecbed_core.offloading.services import TIERS, Endpoint, Function
from vecbed_core.offloading.sites import mips_at

LEAST_CALLS = 10  # for a mean of their own
_SAMPLES = 1000
_MOST_PAYLOADS = 5000  # whose sizes are all listed
_REAL_KEYS = "service", "payloads", "token_env", "workers"


class _Place(NamedTuple):
    """Where an app's calls went from one server."""

    app: int
    tier: str
    rsu: int
    service: Endpoint | Function
    instance: str  # calls to one instance compete
    family: str  # its instance, with `{rsu}` not filled in; those of one family are alike


class Twin:
    def __init__(self, scenario: OffloadingScenario, calls: Columns) -> None:
        self.notes: list[str] = []
        self._scenario, self._calls = scenario, calls
        self._places = _places(scenario)
        numbers = {(p.app, TIERS.index(p.tier), p.rsu): n for n, p in enumerate(self._places)}
        keys = zip(*(calls[key].tolist() for key in ("app", "tier", "server_rsu")), strict=True)
        self._place = np.array([numbers.get(key, -1) for key in keys], int)
        if (self._place < 0).any():
            raise InputError(
                "the run's calls.csv has calls that its scenario.yaml cannot have made."
            )
        self._counted = calls["started_s"] * scenario.speed >= scenario.warmup_s
        self._alone_s = calls["call_s"].copy()
        self._fits = {
            name: self._fit(name) for name in dict.fromkeys(p.family for p in self._places)
        }

    def app_settings(self, name: str) -> dict[str, Any]:
        """The app's, with what was measured in place of its service."""
        scenario, index = self._scenario, self._scenario.app_names.index(name)
        app, places = scenario.apps[name], [p for p in self._places if p.app == index]
        settings = {k: v for k, v in app.model_dump().items() if k not in _REAL_KEYS}
        if not places:
            return settings
        calls = self._sample_of(name, index)
        means_s = self._means_s(name, places, calls)
        mips = {tier: mips_at(scenario, tier) for tier in TIERS}
        # The length gives the time taken at the first real tier, and factors give the others'.
        sites = [p for p in places if p.rsu < scenario.road.rsus]
        work_mi = {p: means_s[p] * mips[p.tier][p.rsu] for p in sites}
        first = [
            work_mi[p] * scenario.slowdown_at(p.tier, p.rsu)
            for p in sites
            if p.tier == sites[0].tier
        ]
        length_mi = float(np.mean(first))
        stand_ins: dict[str, Any] = {}
        for place in sites:
            stand_in = self._stand_in(place, work_mi[place] / length_mi)
            stand_ins.setdefault(place.tier, []).append(stand_in)
        mean_s = np.array([means_s.get(place, 1.0) for place in self._places])[self._place[calls]]
        lengths_mi = self._alone_s[calls] / mean_s
        settings["told"] = {key: settings[key] for key in ("output", "length")}
        self.notes.append(
            f"Policies are told that {name} is {app.length_mi:,.0f} MI long, as in the run. To "
            f"tell them the measured mean, set apps.{name}.told.length to {length_mi:.0f} MI."
        )
        settings |= self._sizes(calls, length_mi * lengths_mi / lengths_mi.mean())
        settings["input"] = self._input(name, settings)
        return settings | {
            "stand_in": {
                tier: each if any(other != each[0] for other in each) else each[0]
                for tier, each in stand_ins.items()
            }
        }

    def _input(self, name: str, settings: dict[str, Any]) -> object:
        """As the vehicles drew it in the run, so that a seed gives both the same tasks."""
        app = self._scenario.apps[name]
        if app.payloads is not None:
            with contextlib.suppress(InputError):  # they may have been moved since
                sizes = real_files.payload_sizes("", Path(app.payloads)).values()
                if len(sizes) <= _MOST_PAYLOADS and abs(fmean(sizes) / 1000 - app.input_kb) < 1e-3:
                    return [units.SIZE.write(size / 1000) for size in sizes]
        return settings["measured_inputs" if app.payloads or not app.share else "input"]

    def _calls_to(self, chosen: list[bool]) -> Array:
        """Whether each call went to one of the places chosen."""
        return np.array(chosen)[self._place]

    def _fit(self, family: str) -> Contention | None:
        calls, places = self._calls, self._places
        if not (mine := self._calls_to([p.family == family for p in places])).any():
            return None
        instances = np.unique([p.instance for p in places], return_inverse=True)[1][self._place]
        kinds = np.unique([f"{p.app} {p.service}" for p in places], return_inverse=True)[1]
        kinds = np.where(self._counted & (calls["ending"] == OK), kinds[self._place], -1)
        fit = contention.fitted(
            calls["started_s"][mine], calls["call_s"][mine], instances[mine], kinds[mine]
        )
        self._alone_s[mine] = fit.alone_s
        if fit.at_once is None:
            self.notes.append(
                f"{family} did not slow with up to {plural(fit.most_at_once, 'call')} at once. The "
                "twin takes it never to slow, so calibrate under more load before you sweep beyond."
            )
            return fit
        beyond = "wait their turn" if fit.order == "fcfs" else "share its speed"
        note = f"{family} runs {plural(fit.at_once, 'call')} at full speed, and more {beyond}."
        if len({(p.tier, p.rsu) for p in places if p.instance == family}) > 1:
            note += " Several servers shared it, as they do in the twin."
            note += " To give each its own, delete shared_as."
        self.notes.append(note)
        return fit

    def _sample_of(self, name: str, index: int) -> Array:
        """The calls that show the app's tasks: its vehicles', or else its clients'."""
        scenario, calls = self._scenario, self._calls
        counted = self._counted & (calls["app"] == index)
        good = counted & (calls["ending"] == OK)
        own = good & (client_of(calls["task_id"], scenario.vehicles * scenario.scale, 1) == 0)
        if good.sum() < LEAST_CALLS:
            raise InputError(
                f"{name} has {plural(int(good.sum()), 'call')} that succeeded after the warm-up, "
                f"and a twin needs {LEAST_CALLS}. Run for longer, or see run.log for failures."
            )
        if cut_off := int((counted & (calls["ending"] == CUT_OFF)).sum()):
            self.notes.append(
                f"{plural(cut_off, 'call')} of {name} ended in a time-out or an outage, and the "
                "twin does not have their times."
            )
        if not scenario.apps[name].share:
            self.notes.append(f"No vehicle of the twin runs {name} until you give it a share.")
        chosen: Array = own if own.sum() >= LEAST_CALLS else good
        return chosen

    def _means_s(self, name: str, places: list[_Place], calls: Array) -> dict[_Place, float]:
        """A call's mean time alone: that of its own service, or else of the most like it."""
        found: dict[object, float | None] = {}

        def mean_s(key: tuple[str, object], among: Array) -> float | None:
            if key not in found:
                chosen = among & self._calls_to(
                    [getattr(p, key[0]) == key[1] for p in self._places]
                )
                found[key] = self._alone_s[chosen].mean() if chosen.sum() >= LEAST_CALLS else None
            return found[key]

        means_s, guessed = {}, set()
        for place in places:
            own_s = mean_s(("service", place.service), calls) or mean_s(("tier", place.tier), calls)
            means_s[place] = max(1e-6, own_s or self._alone_s[calls].mean())
            guessed |= set() if own_s else {place.tier}
        for tier in sorted(guessed):
            self.notes.append(
                f"The service of {name} at {tier} had under {LEAST_CALLS} calls, so the twin gives "
                "it the time of the others. To measure every tier, run with --policy random."
            )
        return means_s

    def _stand_in(self, place: _Place, factor: float) -> dict[str, Any]:
        found: dict[str, Any] = {"factor": float(f"{factor:.4g}")}
        alike = [(p.app, p.tier) == (place.app, place.tier) for p in self._places]
        endings = self._calls["ending"][self._counted & self._calls_to(alike)]
        if errors := np.isin(endings, [OK, CUT_OFF], invert=True).sum():
            found["errors"] = f"{100 * errors / len(endings):.3g}%"
        if (fit := self._fits[place.family]) and fit.at_once:
            found |= {"at_once": fit.at_once, "order": fit.order, "shared_as": place.family}
        return found

    def _sizes(self, calls: Array, lengths_mi: Array) -> dict[str, Any]:
        """Of calls spread evenly from the least to the greatest, scaled to keep the means."""
        input_kb, output_kb = self._calls["input_kb"][calls], self._calls["output_kb"][calls]
        order, count = np.lexsort([output_kb, lengths_mi, input_kb]), min(_SAMPLES, len(input_kb))
        chosen = order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]

        def written(values: Array, dimension: units.Dimension) -> str | list[str]:
            if values.min() == values.max() or not values[chosen].any():
                return f"constant {dimension.write(float(f'{values.mean():.7g}'))}"
            scaled = values[chosen] * values.mean() / values[chosen].mean()
            return [dimension.write(float(f"{each:.4g}")) for each in scaled]

        return {
            "measured_inputs": [*map(units.SIZE.write, input_kb[chosen].round(3).tolist())],
            "output": written(output_kb, units.SIZE),
            "length": written(lengths_mi, units.WORK),
        }


def _places(scenario: OffloadingScenario) -> list[_Place]:
    places = []
    for index, (name, app) in enumerate(scenario.apps.items()):
        for tier, rsu in scenario.servers() if app.service else []:
            service = scenario.service_at(name, tier, rsu)
            if isinstance(service, Function):
                # With a number of workers, each tier's calls queue for that tier's.
                family = instance = PurePath(str(service)).name + f" at {tier}" * bool(app.workers)
            elif service is not None and app.service is not None:
                address = str(app.service.at(tier, rsu % scenario.road.rsus)).split("/")[2]
                instance, family = service.instance, re.sub(r"\{rsu.*?\}", "{rsu}", address)
                family = family if "{rsu}" in family and tier == "edge" else instance
            if service is not None:
                places.append(_Place(index, tier, rsu, service, instance, family))
    return places
