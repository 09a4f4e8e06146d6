"""YAML text to plain data, refusing what PyYAML would let through silently or at any cost."""

import re
from typing import Any

import yaml

from vecbed_core.errors import InputError

MAX_BYTES = 2_000_000
MAX_DEPTH = 30
MAX_VALUES = 300_000


class _Loader(yaml.CSafeLoader):
    """Reads numbers as decimals or not at all: by YAML 1.1, `010` is 8 and `1:30` is 90."""

    def construct_number(self, node: yaml.ScalarNode) -> object:
        try:
            return int(node.value) if node.tag.endswith("int") else float(node.value)
        except ValueError:
            return node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


class _Dumper(yaml.CSafeDumper):
    pass


# By YAML 1.1, `1e-3` is text.
for _each in (_Loader, _Dumper):
    _each.add_implicit_resolver(
        "tag:yaml.org,2002:float",
        re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"),
        "-+.0123456789",
    )


def dump(data: object, compact: bool = False) -> str:
    """If `compact`, a list or mapping of plain values goes on one line."""
    style: dict[str, Any] = {"default_flow_style": None, "width": 1 << 20} if compact else {}
    return str(yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, **style))


def parse(text: bytes | str, source: str) -> Any:
    """The data in `text`. `source` names it in errors."""
    if len(text) > MAX_BYTES:
        raise InputError(f"{source} is larger than the limit of {MAX_BYTES:,} bytes.")
    try:
        _check_size(text, source)
        root = yaml.compose(text, _Loader)
        if root is None:
            return None
        _check_keys(root, source)
        return _Loader("").construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        context = f" ({error.context})" if error.context else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}{context}.") from None
    except yaml.YAMLError as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{source} is not UTF-8 text: {reason}.") from None


def _check_size(text: bytes | str, source: str) -> None:
    """Bound depth and size, with aliases expanded, before anything recursive sees the text."""
    anchored: dict[str | None, tuple[int, int]] = {}
    opened: list[tuple[str | None, int]] = []
    deepest = [0]
    values = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            deepest.append(len(opened))
            anchored[event.anchor] = MAX_VALUES + 1, 0  # an alias inside its own anchor
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            depth = deepest.pop()
            anchored[anchor] = values - before, depth - len(opened)
            deepest[-1] = max(deepest[-1], depth)
        elif isinstance(event, yaml.AliasEvent):
            size, depth = anchored.get(event.anchor, (1, 0))
            values += size
            deepest[-1] = max(deepest[-1], len(opened) + depth)
        elif isinstance(event, yaml.ScalarEvent):
            values += 1
        if deepest[-1] > MAX_DEPTH:
            raise InputError(f"{source} nests deeper than the limit of {MAX_DEPTH} levels.")
        if values > MAX_VALUES:
            raise InputError(f"{source} holds more than the limit of {MAX_VALUES:,} values.")


def _check_keys(node: yaml.Node, source: str) -> None:
    """Refuse a key given twice, and make every key text, so that an app may be called `1`."""
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check_keys(item, source)
    elif isinstance(node, yaml.MappingNode):
        lines: dict[str, int] = {}
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                key.tag = "tag:yaml.org,2002:str"
                line = key.start_mark.line + 1
                if key.value in lines:
                    raise InputError(
                        f"{source}, line {line}: '{key.value}' is already set on line "
                        f"{lines[key.value]}."
                    )
                lines[key.value] = line
            _check_keys(value, source)
