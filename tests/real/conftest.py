import sys

import pytest

from support import LIGHT, served


@pytest.fixture(scope="module")
def light():
    with served(sys.executable, LIGHT) as server:
        server.grpc, server.http = server.url.split()
        yield server
