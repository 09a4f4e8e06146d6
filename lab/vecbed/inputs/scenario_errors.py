"""Pydantic's errors as messages that name the key, and suggest the one that was meant."""

from types import UnionType
from typing import Any, get_args

from pydantic_core import ErrorDetails

from vecbed_core.config.scenario import Scenario
from vecbed_core.config.settings import Settings, flattened
from vecbed_core.errors import choices


def explain(model: type[Scenario], detail: ErrorDetails, data: Any, preset_apps: list[str]) -> str:
    path = [str(part) for part in detail["loc"] if part != "[key]"]
    key = ".".join(path)
    if detail["type"] == "extra_forbidden":
        deeper = [name for name, _ in flattened(data) if name.endswith(f".{key}")]
        near = choices(path[-1], keys_under(model, path[:-1]))
        hint = f"Did you mean {' or '.join(deeper[:4])}?" if deeper else near
        return f"{key}: unknown key. {hint}"
    if detail["type"] == "dict_type" and len(path) == 2 and path[0] == "policy_options":
        return f"{key}: name the policy first, as in policy_options.MyPolicy.{path[1]}."
    if detail["type"] == "missing":
        return _lacking(model, path[:-1], detail["input"], data["apps"], preset_apps)
    if detail["type"] == "model_type" and path[0] == "apps" and len(path) == 2:
        app = next(iter(data["apps"]))
        return f"{key}: under apps come their names, and then settings, as in apps.{app}.gap."
    if detail["type"] == "model_type":
        return f"{key}: expected settings under it. {choices('', keys_under(model, path))}"
    if detail["type"] == "value_error":
        reason = str(detail["ctx"]["error"])
    else:
        reason = f"{detail['msg'].replace('Input should', 'must')}, got {detail['input']!r:.60}."
    return f"{key}: {reason}" if key else reason


def _lacking(
    model: type[Scenario], path: list[str], given: Any, apps: Any, preset_apps: list[str]
) -> str:
    needed = ", ".join(key for key in keys_under(model, path, required=True) if key not in given)
    if path[:1] != ["apps"]:
        return f"{'.'.join(path)}: needs {needed}."
    # A misspelt name looks like a new app.
    known = dict.fromkeys(app for app in [*apps, *preset_apps] if app != path[1])
    return (
        f"{'.'.join(path)}: the preset has no such app. {choices(path[1], known)} "
        f"As a new app, it also needs {needed}."
    )


def keys_under(model: Any, path: list[str], required: bool = False) -> list[str]:
    for part in path:
        if isinstance(model, type) and issubclass(model, Settings):
            model = next(f.annotation for f in model.model_fields.values() if f.alias == part)
            model = get_args(model)[0] if isinstance(model, UnionType) else model
        else:
            model = get_args(model)[-1]  # a list, or a mapping from names that the user chooses
    fields = model.model_fields.values()
    return [field.alias for field in fields if field.is_required() or not required]
