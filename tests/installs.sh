#!/usr/bin/env bash
# Installs the last commit in each way that users do, on the Python of .python-version.
# Each must then run live, from a folder outside the checkout, and write its report.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git clone -q "$repository" clone

try() { # a name, the build expected, and what to give pip
  venv/bin/pip uninstall -qy vecbed 2>/dev/null
  venv/bin/pip install -q --no-cache-dir --disable-pip-version-check "$3"
  venv/bin/vecbed --version | grep -q "$2"
  rm -rf out
  venv/bin/vecbed run --duration 6s --warmup 1s --out out >log
  test -s out/report.html
  echo "$(venv/bin/python -V), $1: $2. $(grep -i faithful log | tail -1)"
}

make -s -C clone VENV="$work/builder" "$work/builder/.created"
builder/bin/pip install -q --disable-pip-version-check build
builder/bin/python -m build --outdir dist clone >log 2>&1 # an sdist, and a wheel from that
builder/bin/python -m venv venv
try wheel compiled dist/*.whl
try sdist compiled dist/*.tar.gz
try "git URL" compiled "git+file://$work/clone"
CC=/nowhere/cc try "no compiler" interpreted dist/*.tar.gz
