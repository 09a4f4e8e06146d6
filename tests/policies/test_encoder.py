"""Our encoder against protobuf's own parser."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from vecbed_orchestrator.runners.remote.encoder import Encoder
from vecbed_proto import policy_pb2 as pb


@given(
    id=st.integers(0, 2**63 - 1),
    app=st.text(),
    rsu=st.integers(-(2**31), 2**31 - 1),
    created_s=st.floats(allow_nan=False),
    routes=st.lists(st.integers(0, 3)),
    rsus_down=st.lists(st.integers(0, 2**32 - 1)),
    cloud_down=st.booleans(),
)
def test_what_is_written_is_read_back(id, app, rsu, created_s, routes, rsus_down, cloud_down):
    def blank(kind, **values):
        return SimpleNamespace(**dict.fromkeys(kind.DESCRIPTOR.fields_by_name) | values)

    task = {"id": id, "app": app, "rsu": rsu, "created_s": created_s}
    view = {"rsus_down": rsus_down, "cloud_down": cloud_down}
    parts = {"task": blank(pb.Task, **task), "view": blank(pb.View, routes=routes, **view)}
    request = Encoder(pb.Request.DESCRIPTOR).encode(None, parts)
    batch = Encoder(pb.Batch.DESCRIPTOR).encode(None, {"requests": [request] * 2})
    expected = pb.Request(task=task, view=view | {"routes": [route + 1 for route in routes]})
    assert pb.Batch.FromString(batch) == pb.Batch(requests=[expected] * 2)
