"""The frames and the live runtime, with no sockets."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support import REPOSITORY, Hosts, columns
from vecbed_core.offloading import messages
from vecbed_core.offloading.rows import STAGES
from vecbed_core.offloading.task import ROUTE_NAMES
from vecbed_core.physical.outcomes import OUTCOME_NAMES, PLACE_NAMES, STATUS_NAMES, TESTBED_OVERLOAD
from vecbed_deploy.placement import ORCHESTRATOR_HOST
from vecbed_proto import testbed_pb2 as pb
from vecbed_services.transport import live_runtime, wire

BUSY = {"policy": "random", "vehicles": 900, "duration": "3 s", "warmup": "0 s", "road.rsus": 6}
BUSY |= {"road.segment": "30 m", "links.wan.jitter": "9 ms", "links.man.loss": "5%"}


@pytest.mark.slow
@pytest.mark.parametrize("fleets", [1, 3])
def test_frames_that_arrive_in_time_give_the_virtual_clocks_rows_exactly(virtual, fleets):
    hosts = Hosts(BUSY | {"live.fleets": fleets})
    rows = hosts.run(step_s=0.001)
    expected = columns(virtual(set=BUSY, duration=3).folder)
    assert {"success", "capacity", "loss", "mobility"} <= set(expected["outcome"])
    names = {"app": list(hosts.scenario.apps), "route": ROUTE_NAMES, "outcome": OUTCOME_NAMES}
    names |= {"failed_at": PLACE_NAMES, "error_code": STATUS_NAMES}
    for name, column in rows.items():
        column = np.array(names[name])[column] if name in names else column
        np.testing.assert_array_equal(column, expected[name], name)
    for kind in (messages.Request, messages.Decision, messages.Feedback):
        carried = [each.task_id for each in hosts.messages if isinstance(each, kind)]
        assert sorted(carried) == expected["task_id"].tolist()


def test_late_frames_slip_and_the_stages_still_add_up():
    rows = Hosts(BUSY).run(step_s=0.03)
    stages = sum(rows[stage] for stage in STAGES)
    assert rows["slip_s"].min() >= 0
    assert rows["slip_s"].mean() > 0.01
    assert stages == pytest.approx(rows["service_time_s"], abs=1e-9)


def test_an_orchestrator_that_never_hears_gives_decision_timeouts():
    rows = Hosts(BUSY).run(step_s=0.1, cut_off=[ORCHESTRATOR_HOST])
    assert {OUTCOME_NAMES[code] for code in rows["outcome"]} == {"decision_timeout"}
    assert rows["service_time_s"] == pytest.approx(1)


def test_a_full_queue_sheds_tasks_as_testbed_overload():
    hosts = Hosts(BUSY)
    fleet = hosts.runtimes[-1]
    filler = messages.Feedback(0, 0, 0.0)
    fleet.outboxes[ORCHESTRATOR_HOST].messages.extend([filler] * live_runtime.OUTBOX_LIMIT)
    rows = hosts.run(step_s=0.1, cut_off=[ORCHESTRATOR_HOST])
    assert set(rows["outcome"]) == {TESTBED_OVERLOAD}
    assert fleet.dropped == 2 * len(rows["outcome"])  # each request, and each outcome
    assert len(fleet.outboxes[ORCHESTRATOR_HOST].messages) == live_runtime.OUTBOX_LIMIT


def test_a_malformed_frame_is_refused():
    hosts = Hosts(BUSY)
    hosts.run(step_s=0.1, until_s=1)
    request = next(each for each in hosts.messages if isinstance(each, messages.Request))
    packed = pb.Frame.FromString(wire.encode([request])).messages
    for bad in (packed[:-1], packed[:9], b"\xff" * 8):
        with pytest.raises(ValueError, match=r"cut short|tag"):
            hosts.runtimes[0].accept(pb.Frame(messages=bad).SerializeToString())
    with pytest.raises(ValueError, match="names an app"):
        wire.decode(wire.encode([request]), [])


def test_the_committed_codec_matches_the_message_classes(tmp_path):
    committed = REPOSITORY / "services/vecbed_services/transport/codec.py"
    subprocess.run([sys.executable, REPOSITORY / "tools/generate_codec.py", tmp_path / "codec.py"])
    assert Path("codec.py").read_text() == committed.read_text(), "make generate"


def test_the_committed_stubs_match_the_contract(tmp_path):
    source = REPOSITORY / "proto"
    outputs = [
        f"--{kind}_out={tmp_path}" for kind in ("python", "grpc_python", "mypy", "mypy_grpc")
    ]
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{source}", *outputs]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(
        [*command, *source.glob("*/*.proto")], check=True, env=os.environ | {"PATH": path}
    )
    generated = list(tmp_path.glob("*/*"))
    assert generated
    for file in generated:
        assert file.read_text() == (source / file.relative_to(tmp_path)).read_text(), (
            "make generate"
        )
