import itertools

import pytest
from hypothesis import settings

import vecbed

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def virtual(tmp_path):
    """Runs a scenario on the virtual clock, with no warm-up unless asked."""
    folders = (tmp_path / f"virtual-{n}" for n in itertools.count())

    def run(scenario="highway", **arguments):
        defaults = {"clock": "virtual", "warmup": 0, "quiet": True}
        defaults |= {} if "arrivals" in arguments else {"duration": 20}
        return vecbed.run(scenario, **{**defaults, "out": next(folders), **arguments})

    return run
