"""`vecbed import edgecloudsim`: from the settings of its vehicular sample to a scenario."""

import os
import re
from collections.abc import Callable
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers.expat import XMLParserType

import yaml

from vecbed import storage
from vecbed.inputs import scenario_file, xml_file
from vecbed_core.errors import InputError

_FILES = "default_config.properties", "applications.xml", "edge_devices.xml"
_MAX_BYTES = 20_000_000
_POLICIES = {
    "RANDOM": "random",
    "PREDICTIVE": "predictive",
    "GAME_THEORY": "game-theory",
    "MAB": "mab",
    "AI_BASED": "ml-based",
    "AI_TRAINER": "fixed",
}
# The policies' tables know the sample's apps by these names.
_APPS = {
    "TRAFFIC_MANAGEMENT": "traffic",
    "DANGER_ASSESSMENT": "danger",
    "INFOTAINMENT": "infotainment",
}
_SPEEDS_KMH = {0: 20, 1: 40, 2: 60}  # by attractiveness
_PROPERTY = re.compile(r"((?:\\.|[^\s=:])*+)\s*+[=:]?\s*+(.*)", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))")
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
_MISSPELT = "misspelt, so EdgeCloudSim ignores it too; {} would apply"


class Imported(NamedTuple):
    """`unused` names each setting that was not used. `sweep` is a command for its experiment."""

    path: Path
    unused: list[str]
    sweep: list[str]


class _Settings:
    """Named values that remember which of them have been asked for."""

    def __init__(self, where: str, values: dict[str, str]) -> None:
        self.where, self.left, self._values = where, dict(values), values

    def text(self, key: str, default: str | None = None) -> str:
        self.left.pop(key, None)
        if (found := self._values.get(key, default)) is None:
            raise InputError(f"{self.where} has no {key}.")
        return found.strip()

    def number(self, key: str, default: str | None = None) -> Any:
        text = self.text(key, default)
        try:
            if isfinite(value := float(text)):
                return int(value) if value.is_integer() else value
        except ValueError:
            pass
        raise InputError(f"{self.where}: {key} is '{text:.40}', which is not a number.")

    def amount(self, key: str, unit: str, default: str | None = None) -> str:
        return f"{self.number(key, default)}{unit}"


def import_edgecloudsim(source: str | os.PathLike[str], out: str | os.PathLike[str]) -> Imported:
    """Do what `vecbed import edgecloudsim` does. `source` is the folder of the three files."""
    paths, path = [Path(source).expanduser() / name for name in _FILES], Path(out).expanduser()
    storage.check_file(path)
    for each in paths:
        if not each.is_file() or each.stat().st_size > _MAX_BYTES:
            raise InputError(f"{each} is missing, or over the limit of {_MAX_BYTES:,} bytes.")
    config = _properties(paths[0])
    policies, vehicles = _experiment(config)
    scenario, groups = (
        _general(config) | {"policy": policies[0], "vehicles": vehicles[-1]},
        [config],
    )
    scenario["apps"] = _apps(paths[1], 60 * config.number("simulation_time"), groups)
    scenario |= _sites(paths[2], groups)
    try:
        scenario_file.load(scenario)
    except InputError as error:
        raise InputError(f"the settings in {source} make no valid scenario: {error}") from None
    unused = _unused(groups)
    notes = [
        "Imported from EdgeCloudSim. These settings were not used:",
        *(f"  {x}" for x in unused),
    ]
    text = yaml.safe_dump(scenario, sort_keys=False, default_flow_style=None, width=100)
    storage.create(path, "".join(f"# {line}\n" for line in notes) + "\n" + text)
    flags = ["--policy", ",".join(policies), "--vehicles", ",".join(map(str, vehicles))]
    return Imported(path.resolve(), unused, ["vecbed", "sweep", str(path), *flags])


def _properties(path: Path) -> _Settings:
    """As `java.util.Properties` reads them. A line that ends in an odd number of backslashes goes
    on in the next, and a key ends at `=`, `:` or a space."""
    values, pending = {}, ""
    for line in [*path.read_text(encoding="utf-8-sig", errors="replace").split("\n"), ""]:
        line = line.lstrip()
        if not pending and line[:1] in "#!":
            continue
        pending += line
        if (len(line) - len(line.rstrip("\\"))) % 2:
            pending = pending[:-1]
        elif match := _PROPERTY.fullmatch(pending):
            key, value = (_ESCAPE.sub(_unescaped, part) for part in match.groups())
            values[key], pending = value, ""
    return _Settings(path.name, values)


def _unescaped(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else _CONTROLS.get(match[2], match[2])


def _experiment(config: _Settings) -> tuple[list[str], list[int]]:
    scenarios, policies = (
        [name.strip() for name in config.text(key).split(",")]
        for key in ("simulation_scenarios", "orchestrator_policies")
    )
    if others := [
        name for name in scenarios + policies if name not in ("ITS_SCENARIO", *_POLICIES)
    ]:
        raise InputError(
            f"{config.where} names {', '.join(others):.200}, so it is from another sample of "
            "EdgeCloudSim. Only the vehicular one (sample_app5, ITS_SCENARIO) can be imported."
        )
    least, most = (config.number(f"{end}_number_of_mobile_devices") for end in ("min", "max"))
    step = config.number("mobile_device_counter_size")
    if not (0 < least <= most <= 5_000_000 and step >= 1):
        raise InputError(f"{config.where}: the numbers of mobile devices must rise from 1 or more.")
    chosen = [_POLICIES[name] for name in policies if name in _POLICIES] or ["random"]
    return chosen, list(range(int(least), int(most) + 1, int(step)))


def _general(config: _Settings) -> dict[str, Any]:
    def link(name: str, delay: str | None = None) -> dict[str, str]:
        settings = {"bandwidth": config.amount(f"{name}_bandwidth", " Mbps")}
        return settings | ({"propagation": config.amount(delay, " s", "0")} if delay else {})

    def processor(name: str) -> dict[str, Any]:
        speed = config.amount(f"mips_for_{name}_vm", " MIPS")
        return {"cores": config.number(f"core_for_{name}_vm"), "speed": speed}

    hosts = config.number("number_of_host_on_cloud_datacenter")
    return {
        "preset": "edgecloudsim",
        "duration": config.amount("simulation_time", " min"),
        "warmup": config.amount("warm_up_period", " min"),
        "links": {
            "wlan": link("wlan"),
            "man": link("man", "lan_internal_delay"),
            "wan": link("wan", "wan_propagation_delay"),
            "cellular": link("gsm", "gsm_propagation_delay"),
        },
        "cloud": {"vms": hosts * config.number("number_of_vm_on_cloud_host"), **processor("cloud")},
    }


def _apps(path: Path, duration_s: float, groups: list[_Settings]) -> dict[str, Any]:
    apps: dict[str, Any] = {}
    for element in _children(path, "application"):
        name = element.get("name", "")
        app = _leaves(f"{path.name}, {name:.40}", element, groups)
        if (name := _APPS.get(name, name)) in apps:
            raise InputError(f"{app.where}: two applications have that name.")
        apps[name] = {
            "share": app.amount("usage_percentage", "%"),
            "gap": app.amount("poisson_interarrival", " s"),
            "input": app.amount("data_upload", " KB"),
            "output": app.amount("data_download", " KB"),
            "length": app.amount("task_length", " MI"),
            "edge_share": app.amount("vm_utilization_on_edge", "%"),
            "cloud_share": app.amount("vm_utilization_on_cloud", "%"),
            "deadline": app.amount("max_delay_requirement", " s"),
            "sensitivity": app.number("delay_sensitivity"),
        }
        active_s, idle_s = app.number("active_period"), app.number("idle_period")
        if active_s < duration_s:
            apps[name] |= {"active": f"{active_s} s", "idle": f"{idle_s} s"}
        if app.number("required_core", "1") != 1:
            raise InputError(f"{app.where}: required_core must be 1, as a task here uses one core.")
    return apps


def _sites(path: Path, groups: list[_Settings]) -> dict[str, Any]:
    speeds, servers, segment_m = [], [], 0
    for index, centre in enumerate(_children(path, "datacenter")):
        where = f"{path.name}, datacenter {index + 1}"
        _leaves(where, centre, groups)
        place = _leaves(where, next(centre.iter("location"), Element("location")), groups)
        segment_m = segment_m or 2 * place.number("x_pos")
        # As in the sample, a site's place in the list, and not its position, gives its segment.
        for key, usual in (("x_pos", (index + 0.5) * segment_m), ("wlan_id", index)):
            if place.number(key) != usual:
                place.left[key] = ""
        if (speed_kmh := _SPEEDS_KMH.get(place.number("attractiveness"))) is None:
            raise InputError(f"{where}: attractiveness must be 0, 1 or 2.")
        speeds.append(f"{speed_kmh} km/h")
        hosts = [_leaves(f"{where}, host", host, groups) for host in centre.iter("host")]
        vms = [_leaves(f"{where}, VM", vm, groups) for vm in centre.iter("VM")]
        kinds = {(vm.number("core"), vm.number("mips")) for vm in vms}
        if len(hosts) != 1 or len(kinds) != 1:
            raise InputError(f"{where}: an RSU here is one host, with one or more VMs all alike.")
        [(cores, mips)] = kinds
        servers.append({"vms": len(vms), "cores": cores, "speed": f"{mips} MIPS"})
    edge = servers[0] | ({"each": servers} if any(x != servers[0] for x in servers) else {})
    return {
        "road": {"rsus": len(speeds), "segment": f"{segment_m} m", "speeds": speeds},
        "edge": edge,
    }


def _children(path: Path, tag: str) -> list[Element]:
    builder = TreeBuilder()

    def attach(parser: XMLParserType) -> None:
        start: Callable[..., Any] = builder.start
        parser.StartElementHandler, parser.EndElementHandler = start, builder.end
        parser.CharacterDataHandler = builder.data

    xml_file.parse(path, attach)
    if not (found := builder.close().findall(tag)):
        raise InputError(f"{path} has no <{tag}>.")
    return found


def _leaves(where: str, element: Element, groups: list[_Settings]) -> _Settings:
    values = {child.tag: child.text or "" for child in element if not len(child)}
    attributes = {key: value for key, value in element.items() if key != "name"}
    groups.append(_Settings(where, attributes | values))
    return groups[-1]


def _unused(groups: list[_Settings]) -> list[str]:
    found: dict[str, None] = {}
    for group in groups:
        file, *inner = group.where.split(", ")
        part = f"{inner[-1]} " if inner[-1:] in (["host"], ["VM"]) else ""
        for key in group.left:
            right = key.replace("propogation", "propagation")
            why = f" ({_MISSPELT.format(right)})" if right != key else ""
            found[f"{file}: {part}{key if key.isprintable() else repr(key)}{why}"] = None
    return list(found)
