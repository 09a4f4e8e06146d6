"""From a preset, a file and overrides to a checked `Scenario`, and back to YAML."""

import os
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from vecbed.inputs import input_arrays, real_files, yaml_text
from vecbed.inputs.scenario_errors import explain, keys_under
from vecbed_core.config.hardware import LINK_MODELS
from vecbed_core.config.scenario import FORMAT_VERSION, Scenario
from vecbed_core.config.settings import flattened
from vecbed_core.errors import InputError, choices
from vecbed_core.market.config import MarketScenario
from vecbed_core.offloading.config import OffloadingScenario
from vecbed_core.offloading.services import TIERS

DEFAULT_PRESET = OffloadingScenario.DEFAULT_PRESET
SCENARIO_CLASSES: dict[str, type[Scenario]] = {
    "offloading": OffloadingScenario,
    "market": MarketScenario,
}
_PRESETS = resources.files("vecbed.inputs") / "presets"
_FILE_KEYS = "road.trace", "road.sites", "workload.tasks"
_MAX_ERRORS_SHOWN = 10
_ABSENT = object()


def presets() -> list[str]:
    return sorted(entry.name.removesuffix(".yaml") for entry in _PRESETS.iterdir())


def preset_text(name: str) -> str:
    if name not in presets():
        raise InputError(f"there is no preset '{name}'. {choices(name, presets())}")
    return (_PRESETS / f"{name}.yaml").read_text(encoding="utf-8")


def load(
    source: str | os.PathLike[str] | Mapping[str, Any] = DEFAULT_PRESET,
    overrides: Iterable[tuple[str, object]] = (),
    read_inputs: bool = True,
) -> Scenario:
    """Read a preset, a YAML file or a mapping, then apply `(dotted.key, value)` overrides.

    Without `read_inputs`, what follows from its trace, sites and tasks is taken as it is written.
    """
    own, overrides = _settings_of(source), list(overrides)
    data = _over_preset(own)
    model = SCENARIO_CLASSES[data["kind"]]
    ends = {key.lower() for key, value in overrides if value is not None} & {"duration", "arrivals"}
    if len(ends) > 1:
        raise InputError("give either duration or arrivals: each says when the run ends.")
    data["arrivals"] = None if "duration" in ends else data["arrivals"]
    if not read_inputs:
        return _checked(model, data, overrides)
    overridden = {key.lower() for key, _ in flattened(dict(overrides))}
    given = overridden | {key.lower() for key, _ in flattened(own)}
    recorded, data["inputs"] = data.get("inputs"), None
    scenario = _checked(model, data, overrides)
    derived, notes = scenario.adjustments(given)
    payloads: dict[str, Any] = {}
    if isinstance(scenario, OffloadingScenario) and scenario.has_real_software:
        from_apps, payloads = real_files.derived(scenario)
        scenario = _checked(model, data, overrides := [*overrides, *from_apps.items()])
    if input_arrays.paths_of(scenario):
        from_files, more = input_arrays.derived(scenario, "duration" in given)
        derived |= from_files
        notes += more + _check_files_are_unchanged(recorded, derived, overridden)
    for key, value in overrides:
        if key.lower() in {"vehicles", "road.rsus"} & {*derived} and value != derived[key.lower()]:
            raise InputError(f"{key}: the trace and its sites make this {derived[key.lower()]:,}.")
    if derived:
        scenario = _checked(model, data, [*overrides, *derived.items()])
    scenario = input_arrays.attached(scenario)
    return scenario.with_loaded(notes, scenario.arrays | payloads if payloads else None)


def _settings_of(source: str | os.PathLike[str] | Mapping[str, Any]) -> Mapping[str, Any]:
    if isinstance(source, Mapping):
        return source
    if isinstance(source, str) and source in presets():
        return {"preset": source}
    if "://" in str(source):
        raise InputError(f"'{source!s:.80}' is not a scenario. Give a server as --policy.")
    return _read(Path(source))


def _check_files_are_unchanged(
    recorded: Any, derived: dict[str, Any], overridden: set[str]
) -> list[str]:
    """A run's own scenario records its files. One that is named again may have changed."""
    if not isinstance(recorded, Mapping):
        return []
    if not isinstance(before := recorded.get("files"), Mapping):
        # The first release recorded one digest, of the files and some settings together.
        shaping = "road", "workload", "apps", "scale", "vehicles"
        same = recorded.get("digest") == derived["inputs"]["digest"]
        if same or any(key.startswith(shaping) for key in overridden):
            return []
        return ["The input files or their settings have changed since this scenario was written."]
    for key in {*_FILE_KEYS} & derived.keys() - overridden:
        for path, digest in derived["inputs"]["files"].items():
            if Path(path).is_relative_to(derived[key]) and before.get(path, digest) != digest:
                raise InputError(
                    f"{key}: {path} has changed since the run that wrote this scenario. To use it "
                    f"as it is now, name it again with --set {key}=..., or delete `inputs`."
                )
    return []


def _checked(model: type[Scenario], data: Any, overrides: list[tuple[str, object]]) -> Scenario:
    for key, value in overrides:
        if key.count(".") > yaml_text.MAX_DEPTH:
            raise InputError(f"a key nests deeper than the limit of {yaml_text.MAX_DEPTH} levels.")
        for part in reversed(key.split(".")):
            value = {part: value}
        data = _merged(data, value)
    try:
        return model.model_validate(data)
    except ValidationError as error:
        apps = list(_over_preset({"preset": model.DEFAULT_PRESET})["apps"])
        problems = list(dict.fromkeys(explain(model, each, data, apps) for each in error.errors()))
        raise InputError("\n".join(problems[:_MAX_ERRORS_SHOWN])) from None


def assignment(text: str, several: bool = False) -> tuple[str, Any]:
    """An override from `dotted.key=value`, whose value is YAML; or a list from `key=a,b`."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals and value):
        raise InputError(f"--set {text}: expected key=value, as in links.wan.bandwidth=25Mbps.")
    return key, yaml_text.parse(f"[{value}]" if several else value, f"--set {key}")


def dump(scenario: Scenario) -> str:
    """YAML that holds every setting, and loads as an equal scenario."""
    return yaml_text.dump(scenario.model_dump())


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = yaml_text.parse(file.read(yaml_text.MAX_BYTES + 1), str(path))
    except FileNotFoundError:
        hint = choices(str(path), presets())
        raise InputError(f"'{path}' is neither a scenario file nor a preset. {hint}") from None
    except OSError as error:
        raise InputError(f"cannot read the scenario {path}: {error.strerror}.") from None
    if not isinstance(data, dict):
        raise InputError(f"{path} holds no settings: expected lines such as 'vehicles: 500'.")
    for key in data:
        file_name, _, class_name = str(data[key]).rpartition(":")
        if str(key).lower() == "policy" and file_name.endswith(".py"):
            data[key] = f"{(path.parent / Path(file_name).expanduser()).resolve()}:{class_name}"
        elif str(key).lower() == "policy" and str(data[key]).lower().endswith(".json"):
            data[key] = str((path.parent / Path(str(data[key])).expanduser()).resolve())
        for inner, name in data[key].items() if isinstance(data[key], dict) else ():
            is_file = f"{key}.{inner}".lower() in _FILE_KEYS
            if is_file and isinstance(name, str) and name != input_arrays.BUILT_IN:
                data[key][inner] = str(path.parent / Path(name).expanduser())
            elif str(key).lower() == "apps":
                data[key][inner] = real_files.with_full_paths(name, path.parent)
            elif f"{key}.{inner}".lower() == "policy_options.grpc" and isinstance(name, dict):
                name |= certificates_in(name, path.parent)
    return data


def certificates_in(options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """A server's options that name files in this folder, with their full paths."""
    named = {key: str(options[key]) for key in ("ca", "cert", "key") if key in options}
    paths = {key: os.path.abspath(folder / os.path.expanduser(name)) for key, name in named.items()}
    return {key: path for key, path in paths.items() if os.path.exists(path)}


def _over_preset(given: Mapping[str, Any]) -> dict[str, Any]:
    """Fill in what `given` leaves out. Its `apps` say which apps there are."""
    keys = [key for model in SCENARIO_CLASSES.values() for key in keys_under(model, [])]
    settings = _merged(dict.fromkeys(["preset", *keys], _ABSENT), given)
    settings = {key: value for key, value in settings.items() if value is not _ABSENT}
    if settings.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(
            f"format_version: this vecbed reads scenario format {FORMAT_VERSION}, "
            f"not {settings['format_version']!r:.20}."
        )
    kind = str(settings.pop("kind", "")).lower()
    if kind and kind not in SCENARIO_CLASSES:
        raise InputError(f"kind: there is no kind '{kind:.20}'. {choices(kind, SCENARIO_CLASSES)}")
    name = str(
        settings.pop("preset", SCENARIO_CLASSES[kind].DEFAULT_PRESET if kind else DEFAULT_PRESET)
    )
    base = yaml_text.parse(preset_text(name), name)
    if "preset" in base:
        base = _over_preset(base)
    if kind and kind != base["kind"]:
        raise InputError(f"kind: the preset {name} is of the kind {base['kind']}, not {kind}.")
    if isinstance(settings.get("apps"), Mapping):
        base["apps"] = {app: base["apps"].get(app, {}) for app in settings["apps"]}
    merged: dict[str, Any] = _merged(base, settings)
    return merged


def _merged(base: object, change: object) -> Any:
    if not isinstance(base, Mapping):
        return change
    if change is None:  # a heading whose keys were all deleted
        return base
    if not isinstance(change, Mapping):
        return change
    merged = dict(base)
    for key, value in change.items():
        if key not in base and str(key).lower() in base.keys() - change.keys():
            key = key.lower()
        if key == "service" and isinstance(base.get(key), str) and isinstance(value, Mapping):
            value = dict.fromkeys(TIERS, base[key]) | dict(value)
        switched_off = value is None and key in (*LINK_MODELS, "service", "stand_in", "told")
        merged[key] = None if switched_off else _merged(base.get(key), value)
    return merged
