"""`vecbed streams`: record, evaluate and rank, and the tables that they read."""

import csv
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from river import metrics

import vecbed
from support import REPOSITORY, cli, columns, rendered
from vecbed import InputError, streams
from vecbed.inputs.table_file import Table
from vecbed.studies.streams import composite

REFERENCE = REPOSITORY.parent / "shared" / "reference" / "streams"
needs_reference = pytest.mark.skipif(not REFERENCE.exists(), reason="needs the paper's tables")


def table_of(text):
    Path("t.csv").write_bytes(text.encode())
    return Table("t.csv")


@pytest.mark.parametrize(
    "text",
    [
        "name,size\na,1234.5\nb,0.25\n",
        "\ufeffName;SIZE\r\na;1234,5\r\n;\r\nb;0,25\r\n",
        "My results;;\n\nname;size;\na;1.234,5;\nb;0,25;\nTotal;1.234,75;\n",
        'Saved today\n name \t size \n"a"\t1,234.5\nb\t25%\n',
        ',name,size\n0,a,"1234,5"\n1,b,"0,25"',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    table = table_of(text)
    assert (table.texts("name"), table.numbers("size").tolist()) == (["a", "b"], [1234.5, 0.25])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,size\na,1\n\nb,big\n", "line 4: size is 'big'"),
        ("name,size\na,1\nb,\nc,2\n", "line 3: size is empty"),
        ("name,size\na,nan\n", "line 2: size is 'nan'"),
        ("name;size\na;1,234\n", "could be 1234 or 1.234"),
        ("name;size\na;0,5\nb;0.5\n", "line 3: size is '0.5'"),
        ("name,sise\na,1\n", "no column 'size'. Did you mean 'sise'"),
        ("size,Size\n1,2\n", "2 columns called 'size'"),
        ("1,2\n3,4\n", "needs a header"),
        ("", "no rows"),
    ],
)
def test_a_bad_table_is_named_with_its_line(text, message):
    with pytest.raises(InputError, match=message):
        table_of(text).numbers("size")


@pytest.mark.slow
def test_a_stream_holds_only_what_was_known_at_the_decision(virtual):
    result = virtual("edgecloudsim", policy="fixed", vehicles=2400, duration=40, warmup=25)
    files = streams.record(result.folder, out="s", order="decision", quiet=True)
    rows = columns(result.folder)
    order = np.argsort(rows["created_s"])
    edge = {name: column[order][rows["route"][order] == "edge"] for name, column in rows.items()}
    stream, counted = Table(files["edge"]), ~edge["warmup"]
    times_s = edge["created_s"]
    recent = [((times_s <= now_s) & (times_s > now_s - 1)).sum() for now_s in times_s[counted]]
    assert stream.numbers("recent_offloads").tolist() == recent
    assert stream.numbers("wlan_up_s") == pytest.approx(edge["seen_up_s"][counted])
    assert (stream.numbers("success") == (edge["outcome"] == "success")[counted]).all()
    assert [len(Table(file).names) for file in files.values()] == [8, 7, 7]
    with pytest.raises(InputError, match="never overwrites"):
        streams.record(result.folder, out="s")


@pytest.fixture
def sticky():
    """The label stays the same for fifty rows at a time, and the feature tells a little of it."""
    rng = np.random.default_rng(0)
    y = np.repeat(rng.random(30) < 0.7, 50)
    x = (y + rng.normal(size=len(y))).round(4)
    Path("s.csv").write_text("x,ok\n" + "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True)))
    return x, y


@pytest.mark.slow
@pytest.mark.parametrize("delay", [0, 20])
def test_the_figures_are_rivers_for_the_same_predictions(sticky, delay):
    (x, y), model = sticky, streams.learner("kNN")
    scores = [metrics.Accuracy(), metrics.Precision(), metrics.Recall(), metrics.F1()]
    scores.append(metrics.CohenKappa())
    for index in range(len(y)):
        for score in scores if index >= 200 + delay else []:
            score.update(bool(y[index]), model.predict_one({"x": x[index]}))
        if index >= delay:
            model.learn_one({"x": x[index - delay]}, y[index - delay])
    [row] = streams.evaluate("s.csv", learner="knn", delay=delay, quiet=True)
    assert list(row.values())[1:6] == pytest.approx([score.get() for score in scores], abs=1e-6)
    unchanged = np.mean([y[i] == y[i - 1 - delay] for i in range(200 + delay, len(y))])
    assert row["no_change_accuracy"] == pytest.approx(unchanged, abs=1e-6)
    assert row["kappa_temporal"] < 0
    assert row["model_size_kb"] == 1000 * 2 * 8 / 1000


@pytest.mark.slow
def test_evaluate_resumes_and_never_overwrites(sticky):
    x, y = sticky
    pq.write_table(pa.table({"verdict": np.where(y, "up", "down"), "x": x}), "s.parquet")
    assert (
        cli("streams", "evaluate", "s.csv", "--learner", "EFDT", "--out", "t.csv").returncode == 0
    )
    first = Path("t.csv").read_text().splitlines()
    assert first[0].startswith("algorithm,accuracy,precision,recall,f_score,kappa,model_size_kb,")
    same = {"label": "Verdict", "out": "t.csv", "quiet": True}
    streams.evaluate("s.parquet", learner=["kNN", "EFDT"], positive="up", **same)
    assert (
        Path("t.csv").read_text().splitlines()[::2] == first
    )  # its speed too, so it was not rerun
    for settings, message in [
        ({}, "which label is the positive one: down or up"),
        ({"positive": "down"}, "never overwrites"),
        ({"label": "x"}, "row 3: the label, x, is"),
    ]:
        with pytest.raises(InputError, match=message):
            streams.evaluate("s.parquet", learner="kNN", **same | settings)
    with Path("t.csv").open("a") as table:
        table.write("my own note\n")
    with pytest.raises(InputError, match="never overwrites"):
        streams.evaluate("s.csv", learner="VFDRC", out="t.csv")


def test_ranks_by_hand():
    matrix = np.array([[1.0, 0.0, 5], [0.0, 1.0, 5], [0.4, 0.4, 5], [0.4, 0.3, 5]])
    assert composite.undominated(matrix).tolist() == [True, True, True, False]
    ranks = composite.ranks(matrix[:3], np.ones(3))
    assert len(ranks) == 38
    assert ranks["min-max, arithmetic mean"].tolist() == [1, 1, 3]
    assert ranks["min-max, geometric mean"].tolist() == [2, 2, 1]
    weighted = composite.ranks(matrix[:3], np.array([3.0, 1, 1]))
    assert weighted["min-max, arithmetic mean"].tolist() == [1, 3, 2]
    assert all(each == [1] for each in composite.ranks(matrix[:1], np.ones(3)).values())


@needs_reference
@pytest.mark.parametrize("name", ["edge", "cloud_rsu", "cloud_cn"])
def test_the_papers_tables_give_the_expected_sets_and_ranks(name):
    expected = json.loads((REFERENCE / "expected_ranks.json").read_text())
    table = REFERENCE / f"table_{name}.csv"
    ranking = streams.rank(table)
    places = {each: [ranking.places(p)[each] for p in (1, 2, 3)] for each in ranking.ranks}
    assert places == expected[f"{name}/true"]["rank_1_2_3_counts"]
    # The paper's own sets are printed with rounded size scores, whose ties move the lower places.
    theirs = expected[f"{name}/paper"]["rank_1_2_3_counts"]
    assert streams.rank(table, among=theirs).first_places == {n: c[0] for n, c in theirs.items()}
    printed = json.loads(cli("streams", "rank", table, "--json").stdout)
    assert printed["pareto"] == [*expected[f"{name}/true"]["rank_1_2_3_counts"]]
    assert not Path("runs").exists()


@pytest.mark.slow
def test_a_sweep_ranks_its_policies():
    short = {"seeds": 2, "duration": 20, "quiet": True}
    swept = vecbed.sweep(policy=["random", "toll"], vehicles=[1500, 1700], **short)
    assert streams.rank(swept.folder).first_places == {"toll": 38}
    reverse = streams.rank(swept.folder, criteria=["-qoe_pct", "tasks"], weights={"tasks": 0})
    assert reverse.pareto == ["random"]


@pytest.mark.browser
def test_the_report_keeps_names_as_text():
    Path("t.csv").write_text("name,a,b\n<b>x</b>,1,2\n=y,2,1\nz,0,0\n")
    assert cli("streams", "rank", "t.csv", "--criteria", "a,b", "--out", "r").returncode == 0
    page = rendered(Path("r/report.html").resolve())
    assert page.count('class="main-svg"') >= 2
    assert "<h1>&lt;b&gt;x&lt;/b&gt; is first" in page
    assert [row[0] for row in csv.reader(Path("r/ranks.csv").read_text().splitlines())][2] == "'=y"
