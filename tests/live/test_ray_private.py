"""These fail when Ray changes what vecbed patches."""

import inspect

from ray._private import node, ray_constants, worker

from vecbed_deploy.live import ray_private


def test_ray_still_starts_its_idle_processes_through_the_patched_methods():
    before = dict(vars(node.Node))
    with ray_private.without_idle_processes():
        patched = [name for name, value in vars(node.Node).items() if value is not before[name]]
    assert len(patched) == 3
    assert all(f"self.{name}(" in inspect.getsource(node.Node) for name in patched)


def test_ray_still_reads_the_patched_constant_when_it_starts():
    with ray_private.without_uploads():
        assert ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV is False
    assert "ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV" in inspect.getsource(worker)
