"""The wrong Python is refused at once. installs.sh tries the ways of installing."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from support import REPOSITORY

VERSION = (REPOSITORY / ".python-version").read_text().strip()


def test_the_package_requires_the_version_in_the_file():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    assert project["requires-python"].startswith(f">={VERSION},")
    assert sys.version.startswith(f"{VERSION}.")


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_takes_uv_or_says_in_one_line_what_is_missing():
    for name in ("Makefile", "setup.py", "pyproject.toml", "requirements.lock"):
        shutil.copy(REPOSITORY / name, name)
    Path(".python-version").write_text("3.99\n")
    Path("bin").mkdir()
    for name in ("make", "cat", "grep", "find"):
        Path("bin", name).symlink_to(shutil.which(name))

    def make():
        environ = {"PATH": str(Path("bin").resolve())}
        return subprocess.run(
            ["make", "ROOTS=bin", "run"], env=environ, capture_output=True, text=True
        )

    done = make()
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "needs Python 3.99, as Ray" in done.stderr
    Path("bin/uv").write_text('#!/bin/sh\necho "$@"; exit 1')
    Path("bin/uv").chmod(0o755)
    assert "--python 3.99" in make().stdout
    built = subprocess.run([sys.executable, "setup.py", "egg_info"], capture_output=True, text=True)
    assert (built.returncode, built.stderr.count("\n")) == (1, 1)
    assert "needs Python 3.99, as Ray" in built.stderr
