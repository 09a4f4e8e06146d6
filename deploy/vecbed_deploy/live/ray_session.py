"""Ray for one run: a private one on loopback, or a cluster that is joined.

Ray is driven from a child process in a session of its own. That keeps its environment variables,
its temporary HOME and its signal handlers out of the user's process, which may be a notebook with
a Ray of its own; it keeps Ctrl-C away from the actors, so that they can drain; and it gives an
exact list of the processes to end.
"""

import contextlib
import json
import os
import pickle
import secrets
import select
import shutil
import site
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vecbed_core.errors import InputError, PolicyError, RunError
from vecbed_deploy.live.plan import PRIVATE_RAY, QUIET_RAY, Plan
from vecbed_deploy.live.processes import end_session
from vecbed_deploy.placement import Machine
from vecbed_proto.channels import listening

# Ray adds about 65 bytes to make its sockets' paths, and Unix allows 103 to 107 in all.
_LONGEST_TEMP_DIR = 20
START_TIMEOUT_S = 600.0  # a policy's constructor may load a large model


@dataclass(frozen=True)
class Endpoint:
    name: str
    address: str
    pid: int
    policy_files: dict[str, str | None]  # digests of those that a user's policy read to prepare


def address_or_jobs(address: str | None) -> str | None:
    """Under `ray job submit`, the default is the job's cluster."""
    return "auto" if address is None and "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ else address


def _check(address: str) -> None:
    """Ray would try a dead address for minutes, and would start a new cluster for `local`."""
    if address == "auto" and (address := os.environ.get("RAY_ADDRESS") or "auto") == "auto":
        return
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not (host and port.isdecimal()):
        raise InputError(f"ray-address: expected HOST:PORT or auto, got '{address:.80}'.")
    if why := listening(host, int(port), 2.0):
        raise InputError(f"ray-address: cannot reach {address}: {why}.")


class RaySession:
    """Starts in the background on construction. Always `close` it."""

    def __init__(self, address: str | None) -> None:
        if address is not None:
            _check(address)
        short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMP_DIR
        self._folder = Path(tempfile.mkdtemp(prefix="vecbed-", dir=None if short else "/tmp"))
        (self._folder / "ray_bootstrap_config.yaml").write_text("{}")
        environ = dict(os.environ)
        if address is None:
            # The user's own Ray settings describe some other cluster, and Ray's agents would send
            # their loopback calls through a proxy.
            environ = {
                key: value
                for key, value in environ.items()
                if not (key.startswith("RAY_") or key.lower().endswith("_proxy"))
            }
            environ |= PRIVATE_RAY | {
                "HOME": str(self._folder),
                "PYTHONUSERBASE": site.getuserbase(),
                "RAY_AUTH_TOKEN": secrets.token_hex(32),
            }
        with (self._folder / "head.log").open("wb") as log:
            self._head = subprocess.Popen(
                [sys.executable, "-c", "from vecbed_deploy.live.ray_head import main; main()"],
                bufsize=0,  # or a line could wait in the buffer, unseen by `select`
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self._folder,
                env=environ | QUIET_RAY,
                start_new_session=True,
            )
        self._send(address)

    def machines(self, timeout_s: float) -> list[Machine] | None:
        """A cluster's, once each has been checked; or None if that takes longer."""
        reply = self._reply(timeout_s)
        return None if reply is None else [Machine(*each) for each in reply["machines"]]

    def start(self, plan: Plan) -> None:
        self._send(plan)

    def kill(self, host: int) -> None:
        self._send(("kill", host))

    def start_again(self, host: int) -> None:
        """`endpoints` will have it."""
        self._send(("start", host))

    def endpoints(self, timeout_s: float) -> list[Endpoint] | None:
        """The hosts last started, or None if they are not all listening within the time."""
        reply = self._reply(timeout_s)
        return None if reply is None else [Endpoint(**host) for host in reply["hosts"]]

    def _reply(self, timeout_s: float) -> Any:
        assert self._head.stdout
        if not select.select([self._head.stdout], [], [], timeout_s)[0]:
            return None
        line = self._head.stdout.readline()
        if not line:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._head.wait(2)
            log = (self._folder / "head.log").read_text(errors="replace")
            raise RunError(f"Ray could not start the services. The end of its log:\n{log[-2000:]}")
        reply = json.loads(line)
        for key, kind in (("policy_error", PolicyError), ("error", RunError)):
            if key in reply:
                raise kind(reply[key])
        return reply

    def close(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._head.communicate(timeout=5)  # closes its stdin
        end_session(self._head.pid)
        self._head.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _send(self, message: object) -> None:
        assert self._head.stdin
        pipe = open(self._head.stdin.fileno(), "wb", closefd=False)  # noqa: SIM115
        with contextlib.suppress(BrokenPipeError), pipe:  # `endpoints` will say why
            pickle.dump(message, pipe)
