"""Grafana's JSON for the dashboards that `files/dashboards.yml` lists."""

import re
from collections.abc import Iterator
from importlib import resources
from typing import Any

import yaml

FILES = resources.files(__package__) / "files"
DATA_SOURCE = {"type": "prometheus", "uid": "vecbed-prometheus"}
_WIDTH, _HEIGHT = 12, 8  # of a panel, on a grid of 24


def dashboards() -> list[dict[str, Any]]:
    listed = yaml.safe_load((FILES / "dashboards.yml").read_bytes())
    return [_dashboard(title, panels) for title, panels in listed.items()]


def _dashboard(title: str, panels: list[list[str]]) -> dict[str, Any]:
    runs = {
        "type": "query",
        "name": "run",
        "label": "Runs",
        "datasource": DATA_SOURCE,
        "query": "label_values(vecbed_run_info, run)",
        "refresh": 2,  # when the time range changes
        "sort": 2,  # the newest first, as their folders are named by date
        "multi": True,
        "includeAll": True,
        "allValue": ".+",
        "current": {"text": "All", "value": "$__all"},
    }
    others = {"type": "dashboards", "tags": ["vecbed"], "includeVars": True, "keepTime": True}
    return {
        "uid": f"vecbed-{title.split()[0].lower()}",
        "title": title,
        "tags": ["vecbed"],
        "schemaVersion": 36,
        "time": {"from": "now-5m", "to": "now"},
        "refresh": "5s",
        "graphTooltip": 1,
        "links": [others | {"title": "vecbed", "icon": "dashboard", "tooltip": "", "url": ""}],
        "templating": {"list": [runs]},
        "panels": [each | {"id": index} for index, each in enumerate(_laid_out(panels), 1)],
    }


def _laid_out(panels: list[list[str]]) -> Iterator[dict[str, Any]]:
    """Two abreast. An entry that has only a title begins a row."""
    x = y = 0
    for title, *rest in panels:
        if rest:
            yield _panel(title, *rest) | {"gridPos": {"x": x, "y": y, "w": _WIDTH, "h": _HEIGHT}}
            x, y = _WIDTH - x, y + _HEIGHT * bool(x)
        else:
            x, y = 0, y + _HEIGHT * bool(x) + 1
            place = {"x": 0, "y": y - 1, "w": 2 * _WIDTH, "h": 1}
            yield {
                "type": "row",
                "title": title,
                "collapsed": False,
                "panels": [],
                "gridPos": place,
            }


def _panel(title: str, unit: str, query: str) -> dict[str, Any]:
    labels = re.findall(r"by \(?([\w, ]+)\)", query)[0].split(", ")
    target = {"refId": "A", "expr": _expanded(query)}
    target["legendFormat"] = " ".join(f"{{{{{label}}}}}" for label in labels)
    return {
        "type": "timeseries",
        "title": title,
        "datasource": DATA_SOURCE,
        "fieldConfig": {"defaults": {"unit": unit, "min": 0}, "overrides": []},
        "targets": [target],
    }


def _expanded(query: str) -> str:
    def selector(match: re.Match[str]) -> str:
        matchers = ", ".join(filter(None, ['run=~"$run"', match[3]]))
        series = f"vecbed_{match[2]}{{{matchers}}}"
        return f"rate({series}[$__rate_interval])" if match[1] == "RATE" else series

    quantile = r"histogram_quantile(0.\1, sum by (\3, le) (RATE(\2_bucket)))"
    query = re.sub(r"Q(\d+)\((\w+) by ([\w, ]+)\)", quantile, query)
    return re.sub(r"(RATE|NOW)\((\w+)(?:\{(.*?)\})?\)", selector, query)
