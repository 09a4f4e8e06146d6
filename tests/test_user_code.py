"""A result is always of the user's code as it then was, and says which version that is."""

import csv
import sys
from pathlib import Path

import pytest

import vecbed
from support import Always, cli
from vecbed import InputError, Route

BRIEF = {"duration": 3, "warmup": 0, "vehicles": 100, "quiet": True}
POLICY = """
import vecbed
from parts import choice
class P(vecbed.Policy):
    def decide(self, task, view):
        return vecbed.Route(choice.ROUTE)
"""


@pytest.fixture(autouse=True)
def _own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])


def write(route, folder="."):
    Path(folder, "parts").mkdir(parents=True, exist_ok=True)
    Path(folder, "chooser.py").write_text(POLICY)
    Path(folder, "parts/__init__.py").touch()
    Path(folder, "parts/choice.py").write_text("from .deeper import ROUTE")
    Path(folder, "parts/deeper.py").write_text(f"ROUTE = {route}")


def rows(path, name="results"):
    with open(Path(path, f"{name}.csv")) as file:
        return [row for row in csv.DictReader(file) if row["app"] == "(all)"]


@pytest.mark.parametrize("name", ["chooser.py:P", "chooser:P"])
def test_an_edit_to_an_imported_file_takes_effect_and_is_not_pooled(virtual, name):
    results = []
    for seed, route in enumerate([0, 1, 1]):
        write(route)
        results.append(virtual(policy=name, seed=seed, **BRIEF))
    assert [[*each.summary["routes"]] for each in results] == [["edge"], *2 * [["cloud_rsu"]]]
    found = rows(vecbed.compare(results, quiet=True), "intervals")
    assert [row["seeds"] for row in found if row["metric"] == "qoe_pct"] == ["1", "2"]


def test_a_sweep_keeps_namesakes_apart_and_sees_an_edit_to_one():
    write(0, "old")
    write(1, "new")
    policies = {"before": "old/chooser.py:P", "after": "new/chooser.py:P"}
    found = vecbed.sweep(policy=policies, seeds=1, jobs=1, out="out", **BRIEF).rows
    assert [(row["policy"], row["edge_pct"]) for row in found[::4]] == [
        ("before", 100),
        ("after", 0),
    ]
    write(2, "new")
    with pytest.raises(InputError, match="other settings or policy code"):
        vecbed.sweep(policy=policies, seeds=1, out="out", **BRIEF)


def test_an_instances_run_is_not_repeated_without_it_nor_pooled_with_another(virtual):
    results = [virtual(policy=Always(Route(n)), seed=n, **BRIEF) for n in range(2)]
    assert len({row["policy"] for row in rows(vecbed.compare(results, quiet=True))}) == 2
    with pytest.raises(InputError, match="an instance of support:Always"):
        virtual(results[0].folder / "scenario.yaml")


def test_a_notebooks_instances_are_told_apart_too(virtual):
    cls = type("InNotebook", (Always,), {"__module__": "builtins"})
    runs = [virtual(policy=cls(Route(n // 2)), seed=n, **BRIEF) for n in range(3)]
    digests = [each.summary["policy_digest"] for each in runs]
    assert digests[0] == digests[1] != digests[2]


def test_a_failed_cell_shows_the_users_line_and_a_bare_file_is_told_its_class():
    Path("p.py").write_text("import vecbed\nclass P(vecbed.Policy):\n decide = lambda *_: 1 / 0")
    done = cli("sweep", "--policy", "p.py:P", "--seeds", "1")
    assert 'p.py", line 3' in done.stderr
    assert "1 / 0" in done.stderr
    assert "as in p.py:P" in cli("run", "--policy", "p.py").stderr.replace(f"{Path.cwd()}/", "")


def test_check_takes_a_scenarios_policy_and_says_when_nothing_learns():
    Path("p.py").write_text(
        "import vecbed\nclass P(vecbed.Policy):\n decide = lambda self, task, view: view.routes[-1]"
    )
    Path("s.yaml").write_text("policy: p.py:P")
    assert vecbed.check("s.yaml", quiet=True)[2][1:] == (None, "It has no method learn.")
