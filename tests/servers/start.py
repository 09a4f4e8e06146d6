import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from support import REPOSITORY, served

HERE = Path(__file__).parent
FORMS = pytest.mark.parametrize("form", [[], ["--streaming"]], ids=["unary", "streaming"])


class Noted(NamedTuple):
    task_id: int
    region: int
    detail: str


def python_server(*flags):
    return served(sys.executable, HERE / "faulty.py", *flags)


def node_server(*flags):
    modules = REPOSITORY / "examples" / "node" / "node_modules"
    if not (shutil.which("node") and modules.exists()):
        pytest.skip("needs Node.js, and `npm ci` in examples/node")
    contract = REPOSITORY / "proto" / "vecbed_proto" / "policy.proto"
    environment = os.environ | {"NODE_PATH": str(modules)}
    return served("node", HERE / "faulty.js", contract, *flags, env=environment)


def port_of(server):
    return server.url.rpartition(":")[2]


def calls(server, what):
    lines = [line.split() for line in Path(f"calls-{server.pid}").read_text().splitlines()]
    return [Noted(int(line[1]), int(line[2]), line[3]) for line in lines if line[0] == what]
