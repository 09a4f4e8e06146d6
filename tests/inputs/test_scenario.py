from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vecbed import InputError
from vecbed.inputs import scenario_file
from vecbed_core.config import units

HIGHWAY = scenario_file.preset_text("highway")


def load(content):
    Path("s.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return scenario_file.load("s.yaml")


@pytest.mark.parametrize(
    ("dimension", "text", "value"),
    [
        (units.TIME, "150 ms", 0.15),
        (units.TIME, "60min", 3600),
        (units.TIME, "1e3ms", 1),
        (units.TIME, 0, 0),
        (units.SIZE, "1 MB", 1000),
        (units.SIZE, "1Mbit", 125),
        (units.BANDWIDTH, "1 Gbps", 1000),
        (units.BANDWIDTH, "1.25 MB/s", 10),
        (units.WORK, "3 GI", 3000),
        (units.VELOCITY, "10 m/s", 36),
        (units.FRACTION, "1.6%", 0.016),
    ],
)
def test_quantities(dimension, text, value):
    assert dimension.read(text) == value


@given(st.sampled_from([units.TIME, units.FRACTION]), st.floats(1e-12, 1e12))
def test_a_written_quantity_reads_back_exactly(dimension, value):
    assert dimension.read(dimension.write(value)) == value


@pytest.mark.slow
@pytest.mark.parametrize("preset", scenario_file.presets())
def test_a_dumped_scenario_loads_as_itself(preset):
    scenario = scenario_file.load(preset)
    assert load(scenario_file.dump(scenario)) == scenario


def test_a_file_changes_only_what_it_names_and_overrides_come_last():
    Path("s.yaml").write_text("seed: 010\nlinks:\n  wan: {loss: 1%, jitter: 2 ms}\n  man:\n")
    scenario = scenario_file.load("s.yaml", [scenario_file.assignment("links.wan.loss = 2%")])
    wan = scenario.links.wan
    assert (scenario.seed, wan.loss, wan.jitter_s, wan.bandwidth_mbps) == (10, 0.02, 0.002, 50)


def test_an_app_left_out_of_a_file_is_gone():
    scenario = load("apps: {traffic: {share: 40%}, danger: {share: 60%}}")
    assert {name: app.gap_s for name, app in scenario.apps.items()} == {"traffic": 3, "danger": 5}


def test_an_exponent_makes_a_number_unless_it_is_quoted():
    scenario = load("policy_options: {Mine: {rate: 1e-3, name: '1e-3'}}")
    assert scenario.policy_options["Mine"] == {"rate": 0.001, "name": "1e-3"}
    assert load(scenario_file.dump(scenario)) == scenario


def test_a_link_model_can_be_switched_off():
    links = load("preset: edgecloudsim\nlinks: {wan: {formula: null}}").links
    assert (links.wan.model_key, links.wlan.model_key) == (None, "formula")


def test_a_policy_file_is_found_beside_its_scenario():
    Path("study").mkdir()
    Path("study/s.yaml").write_text("policy: mine.py:Mine")
    assert scenario_file.load("study/s.yaml").policy == f"{Path.cwd()}/study/mine.py:Mine"


@pytest.mark.parametrize(
    "content",
    [
        HIGHWAY.replace("\n", "\r\n").encode("utf-8-sig"),
        HIGHWAY.encode("utf-16"),
        f"---\n\n{HIGHWAY}\n\n".replace("50 Mbps", "50\N{NO-BREAK SPACE}Mbps"),
        "Clock: LIVE\nLinks: {WAN: {Propagation: 150 MS}}\nedge: {speed: 20000 mips}",
    ],
    ids=["windows", "utf-16", "pasted", "letter case"],
)
def test_files_as_people_save_them(content):
    assert load(content) == scenario_file.load("highway")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 25))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("vehicels: 5", "vehicels: unknown key. Did you mean 'vehicles'. Valid choices: format_v"),
        ("links: {wan: {propogation: 1 s}}", "links.wan.propogation: .* mean 'propagation'"),
        ("apps: {traffic: {share: 100%, gaps: 1 s}}", "apps.traffic.gaps: .* mean 'gap'"),
        ("latency: 1 s", "latency: unknown key. Did you mean control.latency"),
        ("policy_options: {rate: 1}", "as in policy_options.MyPolicy.rate"),
        ("seed: 1\nSeed: 2", "Seed: unknown key"),
        ("Apps: {traffic: {}}", "the shares add up to 30%"),
        ("links: {wan: {bandwidth: 50}}", "links.wan.bandwidth: 50 needs a unit.* Mbps, "),
        ("links: {wan: {bandwidth: 50 mbps}}", "'mbps' is not a unit of bandwidth.* mean 'Mbps'"),
        ("links: {wan: {bandwidth: 0 Mbps}}", "links.wan.bandwidth: must be between"),
        ("links: {wan: {loss: 0.1}}", "needs a unit, as in '30%'"),
        ("links: {wan: 5}", "links.wan: expected settings under it. Valid choices: bandwidth"),
        ("duration: 5 m", "'m' is not a unit of time. .*s, us, ms, min, h"),
        ("duration: 1:30", "duration: "),
        ("duration: 1,500 s", "expected time such as"),
        ("duration: 1e999 s", "must be between"),
        ("duration: 10 s", r"duration \(10 s\) includes warmup \(10 s\)"),
        ("clock: fast", "clock: must be 'live' or 'virtual', got 'fast'"),
        ("vehicles: 0", "vehicles: must be greater than or equal to 1"),
        ("vehicles: yes", "vehicles: expected a number"),
        ("vehicles:", "vehicles: must be a valid integer"),
        ("speed: .nan", "speed: "),
        ("scale: 5000", "vehicles x scale is 8,500,000; the limit is 5,000,000"),
        ("apps: {traffic: {}}", "add up to 30%, not 100%: traffic 30%. A file's apps take the"),
        ("apps: {new: {share: 100%}}", r"apps.new: .* also needs gap, input, .*sensitivity\.$"),
        ("apps: {trafic: {share: 100%}}", "no such app. Did you mean 'traffic'"),
        ("apps: {gap: 1 s}", "under apps come their names"),
        ("apps: {traffic: {input: 1 Mb}}", "'MB' or 'MiB' or 'Mbit'. B is a byte, and b or bit"),
        ("links: {wan: {bandwidth: 1Mbit}}", "Did you mean 'Mbps' or 'Mbit/s' or 'MB/s'"),
        ("apps: {<b>: {}}", "an app's name is"),
        ("control: {latency: 500 ms}", "no decision could arrive in time"),
        ("seed: 1\nseed: 2", "line 2: 'seed' is already set on line 1"),
        ("seed: 1\n\tvehicles: 2", "line 2: not valid YAML"),
        ("seed: !!python/name:os.system", "not valid YAML"),
        ("format_version: 2", "reads scenario format 1, not 2"),
        ("links: {wan: {formula: {refresh: 1 s}}}", "links.wan.formula: needs expected_share, o"),
        ("preset: higway", "Did you mean 'highway'"),
        ("", "holds no settings"),
        (b"seed: \xe9", "not UTF-8"),
        pytest.param("a: " + "[" * 40 + "]" * 40, "nests deeper", id="deep"),
        pytest.param(BOMB, "more than the limit", id="bomb"),
        pytest.param("a: &a [*a]", "more than the limit", id="cycle"),
        pytest.param("#" * 2_000_001, "larger than the limit", id="large"),
    ],
)
def test_a_bad_scenario_is_refused_by_name(content, message):
    with pytest.raises(InputError, match=message):
        load(content)
