"""From a preset, a file and overrides to a checked `Scenario`, and back to YAML."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from pathlib import Path
from types import UnionType
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from vecbed_core import yaml_text
from vecbed_core.errors import InputError, choices
from vecbed_core.inputs import store
from vecbed_core.links.settings import MODELS
from vecbed_core.market.scenario import Market
from vecbed_core.offloading import Offloading
from vecbed_core.scenario import FORMAT_VERSION, Scenario
from vecbed_core.settings import Settings

DEFAULT_PRESET = "highway"
# Each kind of scenario, and the preset that fills in what a file of that kind leaves out.
KINDS: dict[str, tuple[type[Scenario], str]] = {
    "offloading": (Offloading, DEFAULT_PRESET),
    "market": (Market, "cell-1"),
}
_PRESETS = resources.files("vecbed_core") / "presets"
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
    model = KINDS[data["kind"]][0]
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
    if store.paths_of(scenario):
        from_files, more = store.derived(scenario, "duration" in given)
        derived |= from_files
        notes += more + _check_files_are_unchanged(recorded, derived, overridden)
    for key, value in overrides:
        if key.lower() in {"vehicles", "road.rsus"} & {*derived} and value != derived[key.lower()]:
            raise InputError(f"{key}: the trace and its sites make this {derived[key.lower()]:,}.")
    if derived:
        scenario = _checked(model, data, [*overrides, *derived.items()])
    return scenario.with_notes(notes)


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
        problems = list(dict.fromkeys(_explain(model, detail, data) for detail in error.errors()))
        raise InputError("\n".join(problems[:_MAX_ERRORS_SHOWN])) from None


def from_json(text: str) -> Scenario:
    """The inverse of `Scenario.model_dump_json`."""
    data = json.loads(text)
    return KINDS[data["kind"]][0].model_validate(data)


def assignment(text: str, several: bool = False) -> tuple[str, Any]:
    """An override from `dotted.key=value`, whose value is YAML; or a list from `key=a,b`."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals and value):
        raise InputError(f"--set {text}: expected key=value, as in links.wan.bandwidth=25Mbps.")
    return key, yaml_text.parse(f"[{value}]" if several else value, f"--set {key}")


def dump(scenario: Scenario) -> str:
    """YAML that holds every setting, and loads as an equal scenario."""
    return yaml_text.dump(scenario.model_dump())


def flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value with its dotted key. A trained `model` is one value."""
    for key, value in settings.items():
        if isinstance(value, Mapping) and key != "model":
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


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
            if is_file and isinstance(name, str) and name != store.BUILT_IN:
                data[key][inner] = str(path.parent / Path(name).expanduser())
    return data


def _over_preset(given: Mapping[str, Any]) -> dict[str, Any]:
    """Fill in what `given` leaves out. Its `apps` say which apps there are."""
    keys = [key for model, _ in KINDS.values() for key in _keys_under(model, [])]
    settings = _merged(dict.fromkeys(["preset", *keys], _ABSENT), given)
    settings = {key: value for key, value in settings.items() if value is not _ABSENT}
    if settings.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(
            f"format_version: this vecbed reads scenario format {FORMAT_VERSION}, "
            f"not {settings['format_version']!r:.20}."
        )
    kind = str(settings.pop("kind", "")).lower()
    if kind and kind not in KINDS:
        raise InputError(f"kind: there is no kind '{kind:.20}'. {choices(kind, KINDS)}")
    name = str(settings.pop("preset", KINDS[kind][1] if kind else DEFAULT_PRESET))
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
        switched_off = value is None and key in MODELS
        merged[key] = None if switched_off else _merged(base.get(key), value)
    return merged


def _explain(model: type[Scenario], detail: ErrorDetails, data: Any) -> str:
    path = [str(part) for part in detail["loc"] if part != "[key]"]
    key = ".".join(path)
    if detail["type"] == "extra_forbidden":
        deeper = [name for name, _ in flattened(data) if name.endswith(f".{key}")]
        near = choices(path[-1], _keys_under(model, path[:-1]))
        hint = f"Did you mean {' or '.join(deeper[:4])}?" if deeper else near
        return f"{key}: unknown key. {hint}"
    if detail["type"] == "dict_type" and len(path) == 2 and path[0] == "policy_options":
        return f"{key}: name the policy first, as in policy_options.MyPolicy.{path[1]}."
    if detail["type"] == "missing":
        return _lacking(model, path[:-1], detail["input"], data)
    if detail["type"] == "model_type" and path[0] == "apps" and len(path) == 2:
        app = next(iter(data["apps"]))
        return f"{key}: under apps come their names, and then settings, as in apps.{app}.gap."
    if detail["type"] == "model_type":
        return f"{key}: expected settings under it. {choices('', _keys_under(model, path))}"
    if detail["type"] == "value_error":
        reason = str(detail["ctx"]["error"])
    else:
        reason = f"{detail['msg'].replace('Input should', 'must')}, got {detail['input']!r:.60}."
    return f"{key}: {reason}" if key else reason


def _lacking(model: type[Scenario], path: list[str], given: Any, data: Any) -> str:
    needed = ", ".join(key for key in _keys_under(model, path, required=True) if key not in given)
    if path[:1] != ["apps"]:
        return f"{'.'.join(path)}: needs {needed}."
    # A misspelt name looks like a new app.
    presets_apps = _over_preset({"kind": data["kind"]})["apps"]
    known = dict.fromkeys(app for app in [*data["apps"], *presets_apps] if app != path[1])
    return (
        f"{'.'.join(path)}: the preset has no such app. {choices(path[1], known)} "
        f"As a new app, it also needs {needed}."
    )


def _keys_under(model: Any, path: list[str], required: bool = False) -> list[str]:
    for part in path:
        if isinstance(model, type) and issubclass(model, Settings):
            model = next(f.annotation for f in model.model_fields.values() if f.alias == part)
            model = get_args(model)[0] if isinstance(model, UnionType) else model
        else:
            model = get_args(model)[-1]  # a list, or a mapping from names that the user chooses
    fields = model.model_fields.values()
    return [field.alias for field in fields if field.is_required() or not required]
