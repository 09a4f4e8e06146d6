"""`--require`: bounds on a result's figures, which are named by their paths in its summary."""

import difflib
import operator
import re
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from vecbed.kind import Figures
from vecbed.results.summary import new_aggregator, summarise
from vecbed.results.task_table import labels_of, unpack
from vecbed_core.config import units
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.meter import LoadSample
from vecbed_core.errors import InputError

type Value = float | bool | None

_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
    "=": operator.eq,
}
_FORM = re.compile(rf"\s*(.+?)\s*({'|'.join(_COMPARISONS)})\s*([^<>=]+?)\s*")
# A summary leaves these out where they are 0.
_COUNTS = re.compile(
    r"(.*\.)?(failed|route_tasks|decision_errors)\.\w+|routes\.\w+\.(tasks|succeeded)"
)
_MOST = 1000


class Requirement(NamedTuple):
    text: str
    figure: str
    comparison: str
    bound: float | bool

    def checked(self, values: list[Value]) -> Figures:
        """It must hold of every value. The one that is shown is the worst."""
        known = [each for each in values if each is not None]
        unmet = [each for each in known if not _COMPARISONS[self.comparison](each, self.bound)]
        worst = min if ">" in self.comparison else max
        return {
            "requirement": self.text,
            "figure": self.figure,
            "value": worst(unmet or known, default=None),
            "met": bool(known) and not unmet,
        }

    def value_in(self, figures: Figures) -> Value:
        return dict(paths(figures)).get(self.figure, 0 if _COUNTS.fullmatch(self.figure) else None)


def parse(texts: str | Iterable[str], valid: list[str]) -> list[Requirement]:
    texts = [texts] if isinstance(texts, str) else list(texts)
    if len(texts) > _MOST:
        raise InputError(f"require: the limit is {_MOST:,} requirements.")
    return [_parsed(text, valid) for text in texts]


def _parsed(text: str, valid: list[str]) -> Requirement:
    if not (match := _FORM.fullmatch(text[:1000])):
        raise InputError(
            f"require: expected a figure, a comparison and a number, as in 'qoe_pct>=95'; got "
            f"'{text:.80}'. In a shell, put it in quotes."
        )
    name, comparison, bound = match.groups()
    figure = name if name in valid else {each.lower(): each for each in valid}.get(name.lower())
    if figure is None:
        near = difflib.get_close_matches(name, valid, 3, 0.5)
        hint = f"Did you mean {' or '.join(near)}? " if near else ""
        tops = ", ".join(dict.fromkeys(re.sub(r"\..*", ".*", each) for each in valid))
        raise InputError(f"require: this run has no figure '{name:.80}'. {hint}It has {tops}.")
    return Requirement(f"{figure} {comparison} {bound}", figure, comparison, _bound(figure, bound))


def _bound(figure: str, text: str) -> float | bool:
    """It may be in any unit of what the figure's name ends with."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    unit = re.findall(r"_(s|ms|pct)\b", figure)[-1:]
    try:
        if unit in (["s"], ["ms"]) and text[-1].isalpha():
            seconds = units.TIME.read_between(text, 0, np.inf)
            return round(1000 * seconds, 9) if unit == ["ms"] else seconds
        if np.isfinite(number := float(text.removesuffix("%") if unit == ["pct"] else text)):
            return number
    except ValueError:
        pass
    raise InputError(f"require: {figure} cannot be compared with '{text:.40}'.")


def paths(figures: Any, prefix: str = "") -> Iterator[tuple[str, Value]]:
    if isinstance(figures, dict | list):
        for key, value in figures.items() if isinstance(figures, dict) else enumerate(figures):
            yield from paths(value, f"{prefix}{key}.")
    elif not isinstance(figures, str):
        yield prefix[:-1], figures


def figures_of_a_run(scenario: Scenario) -> list[str]:
    """Found by summarising a made-up task for each way in which one can go."""
    aggregator, labels = new_aggregator(scenario), labels_of(scenario)
    keys = [key for key in ("app", "route", "outcome") if key in labels]
    cases = np.array([*product(*(range(len(labels[key])) for key in keys))]).T
    cases = np.tile(cases, len(labels["error_code"]))
    rows = {
        name: np.full(cases.shape[1], blank.dtype.kind == "f", blank.dtype)
        for name, blank in unpack(b"", scenario).items()
    }
    rows |= dict(zip(keys, cases, strict=True))
    rows["error_code"] = np.arange(cases.shape[1]) * len(labels["error_code"]) // cases.shape[1]
    aggregator.add_rows(rows)
    aggregator.timeline.add_loads(
        [
            LoadSample(name, 0, scenario.warmup_s + 1, 0, 0, 1, [], [])
            for name in aggregator.kind.resources
        ]
    )
    summary = summarise(scenario, aggregator, np.inf, None)
    return [
        path
        for path, value in paths(summary)
        if (value is not None or path.startswith(("events.", "clients.", "real_services.")))
        and not path.startswith(("format_version", "decision_errors.none"))
    ]
