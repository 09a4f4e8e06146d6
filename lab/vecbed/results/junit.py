"""`--junit`: verdicts as JUnit's XML, which CI systems show as tests."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from time import monotonic
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from vecbed import storage
from vecbed.kind import Figures
from vecbed.report import formatting
from vecbed_core.errors import InputError, VecbedError

_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Case(NamedTuple):
    name: str
    verdict: Literal["passed", "failure", "error", "skipped"]
    message: str = ""


def of_requirements(checked: list[Figures]) -> list[Case]:
    return [
        Case(
            each["requirement"],
            "passed" if each["met"] else "failure",
            formatting.requirement(each),
        )
        for each in checked
    ]


@contextlib.contextmanager
def reporting(file: str | os.PathLike[str] | None, suite: str) -> Iterator[list[Case]]:
    """Yields a list for the cases. What is raised becomes one too, so that no CI is left with an
    earlier report that passed. Only such a report is ever replaced."""
    cases, began_s = list[Case](), monotonic()
    if file is None:
        yield cases
        return
    path = Path(file).expanduser()
    _check(path)
    try:
        yield cases
    except (VecbedError, KeyboardInterrupt) as error:
        cases.append(Case(f"{suite} completes", "error", str(error) or "interrupted"))
        if not isinstance(error, InputError) or path.exists():
            storage.replace(path, _xml(suite, cases, monotonic() - began_s))
        raise
    storage.replace(path, _xml(suite, cases, monotonic() - began_s))


def _check(path: Path) -> None:
    try:
        with path.open("rb") as file:
            start = file.read(1000)
    except FileNotFoundError:
        storage.check(path)
        return
    except OSError as error:
        raise InputError(f"junit: cannot write {path}: {error.strerror}.") from None
    if not path.is_file() or (start and b"<testsuite" not in start):
        raise InputError(f"junit: {path} exists, and is no JUnit report. Choose another file.")


def _xml(suite: str, cases: list[Case], time_s: float) -> str:
    verdicts = [case.verdict for case in cases]
    totals = {"name": suite, "tests": str(len(cases)), "time": f"{time_s:.3f}"}
    for name, verdict in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        totals[name] = str(sum(each == verdict for each in verdicts))
    root = ElementTree.Element("testsuites", totals)
    parent = ElementTree.SubElement(root, "testsuite", totals)
    for case in cases:
        element = ElementTree.SubElement(parent, "testcase", name=case.name, classname=suite)
        if case.verdict != "passed":
            headline = case.message.partition("\n")[0]
            ElementTree.SubElement(element, case.verdict, message=headline).text = case.message
        elif case.message:
            ElementTree.SubElement(element, "system-out").text = case.message
    ElementTree.indent(root)
    text = ElementTree.tostring(root, "unicode", xml_declaration=True)
    return _NOT_IN_XML.sub("\ufffd", text) + "\n"
