"""All that an actor needs to take its part in a run."""

import os
import sys
from dataclasses import dataclass, field

from vecbed_core.engine.trace_ids import TraceIds
from vecbed_proto.channels import LOOPBACK

# What vecbed sets for Ray's processes. Left alone, Ray listens on the LAN address, reports usage,
# and asks cloud metadata addresses who it is unless it finds a bootstrap file in its HOME.
QUIET_RAY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
USUAL_PRIORITY = {"RAY_worker_niceness": "0"}  # at Ray's 15, any other work makes a run late
PRIVATE_RAY = USUAL_PRIORITY | {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_REPORT_URL": f"http://{LOOPBACK}:9/",
    "RAY_AUTH_MODE": "token",
}


@dataclass(frozen=True)
class ProcessContext:
    """On this machine, a user's policy sees the process that started the run, and not Ray's."""

    cwd: str = field(default_factory=os.getcwd)
    path: list[str] = field(default_factory=lambda: [os.path.abspath(p) for p in sys.path])
    environ: dict[str, str] = field(default_factory=lambda: dict(os.environ))


@dataclass(frozen=True)
class Plan:
    """It crosses processes pickled, and holds no class that would be slow to import on the way."""

    scenario: bytes  # pickled, with its arrays
    hosts: list[str]
    policy: bytes = field(repr=False)  # pickled: a `PolicyBundle`, or a server's `Deployment`
    token: str = field(repr=False)  # that every call must carry
    context: ProcessContext | None = None
    # On a cluster, in place of that: each host's Ray node and its address.
    machines: list[tuple[str, str]] = field(default_factory=list)
    run_id: str = ""
    trace_ids: TraceIds | None = None
    real: bytes = field(default=b"", repr=False)  # a pickled `RealBundle`, if the run needs one
    is_restart: bool = False
