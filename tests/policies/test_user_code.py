"""A result is always of the user's code as it then was, and says which version that is."""

import csv
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import vecbed
from support import Always, Seller, cli
from vecbed import InputError, Route
from vecbed_orchestrator.loading import user_code
from vecbed_orchestrator.loading.policy_bundle import PolicyBundle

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


@pytest.mark.slow
def test_a_failed_cell_shows_the_users_line_and_a_bare_file_is_told_its_class():
    Path("p.py").write_text("import vecbed\nclass P(vecbed.Policy):\n decide = lambda *_: 1 / 0")
    done = cli("sweep", "--policy", "p.py:P", "--seeds", "1")
    assert 'p.py", line 3' in done.stderr
    assert "1 / 0" in done.stderr
    assert "as in p.py:P" in cli("run", "--policy", "p.py").stderr.replace(f"{Path.cwd()}/", "")


@pytest.mark.slow
def test_check_takes_a_scenarios_policy_and_says_when_nothing_learns():
    Path("p.py").write_text(
        "import vecbed\nclass P(vecbed.Policy):\n decide = lambda self, task, view: view.routes[-1]"
    )
    Path("s.yaml").write_text("policy: p.py:P")
    assert vecbed.check("s.yaml", quiet=True)[2][1:] == (None, "It has no method learn.")


READERS = {
    "as it is imported": "import json\nROUTE = json.load(open('route' + '.json'))",
    "as it prepares": "import json\ndef route(): return json.load(open('route' + '.json'))",
    "through C": "import pyarrow as pa\ndef route(): return int(pa.OSFile('route.json').read())",
}
READING = """
import vecbed
class P(vecbed.Policy):
    def prepare(self, setup):
        self.route = vecbed.Route(ROUTE if "ROUTE" in globals() else route())
        print(setup.seed, file=open("log.txt", "a"))
    def decide(self, task, view):
        return self.route
"""


@pytest.mark.slow
@pytest.mark.parametrize("how", READERS)
def test_a_change_to_the_data_that_a_policy_reads_is_seen(virtual, how):
    Path("p.py").write_text(READERS[how] + READING)
    Path("route.json").write_text("0")
    first = virtual(policy="p.py:P", **BRIEF)
    for seeds in (1, 2):  # its log changes, and that is no matter
        vecbed.sweep(policy="p.py:P", seeds=seeds, out="out", **BRIEF)
    Path("route.json").write_text("1")
    with pytest.raises(InputError, match=r"route\.json, which has changed"):
        vecbed.sweep(policy="p.py:P", seeds=3, out="out", **BRIEF)
    second = virtual(first.folder / "scenario.yaml", seed=2, **BRIEF)
    assert "route.json has changed" in second.summary["notes"][0]
    third = virtual(policy="p.py:P", seed=3, **BRIEF)
    found = rows(vecbed.compare([first, second, third], quiet=True), "intervals")
    assert [row["seeds"] for row in found if row["metric"] == "qoe_pct"] == ["1", "2"]


@pytest.mark.slow
def test_saved_models_are_not_pooled_and_those_fitted_for_each_seed_are(virtual):
    for seed in (1, 2):
        recorded = virtual(policy="fixed", seed=seed).folder
        vecbed.train(recorded, out=f"{seed}.json")
    names = ["1.json", "2.json", "2.json", "ml-based", "ml-based"]
    runs = [virtual(policy=name, seed=seed, **BRIEF) for seed, name in enumerate(names)]
    found = rows(vecbed.compare(runs, quiet=True), "intervals")
    assert [row["seeds"] for row in found if row["metric"] == "qoe_pct"] == ["1", "2", "2"]


def test_the_seed_that_a_policy_is_given_does_not_foretell_the_run(virtual):
    class Curious(Always):
        def prepare(self, setup):
            self.seed = pickle.loads(pickle.dumps(setup)).seed

    policies = [Curious(Route.EDGE), Curious(Route.EDGE), Curious(Route.EDGE), Seller(None)]
    runs = [virtual(policy=x, seed=n, **BRIEF) for x, n in zip(policies, [7, 7, 8], strict=False)]
    virtual("cell-v", policy=policies[3], seed=7)
    assert policies[0].seed == policies[1].seed == policies[3].setup.seed != policies[2].seed
    assert 0 <= policies[0].seed < 2**31
    foretold = virtual(seed=policies[0].seed, **BRIEF).tasks()["created_s"].to_pylist()
    assert not {*foretold} & {*runs[0].tasks()["created_s"].to_pylist()}


def test_a_bundle_has_the_state_of_a_users_module_unless_that_cannot_be_pickled():
    Path("tuned.py").write_text(
        "import threading, vecbed\nROUTE = 0\nLOCK = threading.Lock()\n"
        "class P(vecbed.Policy):\n decide = lambda *_: ROUTE\n"
        "class Locking(vecbed.Policy):\n decide = lambda *_: LOCK and ROUTE"
    )
    module = user_code.load_module("tuned")
    module.ROUTE = 2
    check = "import pickle, sys; print(pickle.load(sys.stdin.buffer)().decide())"
    for cls, route in ((module.P, b"2\n"), (module.Locking, b"0\n")):
        sent = PolicyBundle.pack(cls).pickled
        assert subprocess.check_output([sys.executable, "-c", check], input=sent) == route


@pytest.mark.slow
def test_a_sweep_takes_type_aliases_and_annotations_that_are_only_for_checkers():
    Path("typed.py").write_text(
        "import vecbed\ntype Pair[T] = tuple[T, T]\ntype Table = dict[str, Pair[int]]\n"
        "def pick(table: Table) -> vecbed.Route: return vecbed.Route.EDGE\n"
        "class P(vecbed.Policy):\n def decide(self, task: NeverImported, view): return pick({})"
    )
    assert vecbed.sweep(policy="typed.py:P", seeds=1, **BRIEF).rows[0]["edge_pct"] == 100
