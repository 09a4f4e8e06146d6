"""Builds one wheel from several source roots, with the hot modules compiled by mypyc.

Without a C compiler, in an editable install, or with VECBED_COMPILE=0, they stay interpreted.
"""

import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import find_packages, setup

VERSION = Path(".python-version").read_text().strip()
if sysconfig.get_python_version() != VERSION:
    sys.exit(
        f"vecbed needs Python {VERSION}, as Ray has no build for a later one, and this is "
        f"{sysconfig.get_python_version()}. For an environment: uv venv --seed --python {VERSION}"
    )

ROOTS = sorted({str(path.parents[1]) for path in Path().glob("*/vecbed*/__init__.py")})
# By package. Pydantic needs its annotations as they are written, so no settings are among them.
COMPILED = {
    "vecbed_core": "engine/* physical/**/* */messages */rows */world offloading/task "
    "offloading/calls offloading/clients market/capacity market/terms",
    "vecbed_loadgen": "**/*",
    "vecbed_services": "*/rsu offloading/cloud offloading/server transport/codec "
    "transport/live_runtime transport/wire",
    "vecbed_orchestrator": "base_policy guard node shadow_price runners/**/* */node */guard "
    "*/policy offloading/recent_tasks */policies/* */policies/*/* learners/*",
    "vecbed_deploy": "assembly",
    "vecbed_proto": "client/*",
    "vecbed": "inputs/attachment",
}
# These spend their time in libraries, or hold what must be pickled or subclassed.
INTERPRETED = {"__init__", "configurations", "fitting", "posterior", "progress", "trainer"}
INTERPRETED |= {"arrival", "deployment", "proxy", "trace_ids"}
# Told that these mean an error, the C compiler keeps their paths out of the hot code's way.
COLD = """
struct _object;
#define COLD_ __attribute__((cold))
COLD_ struct _object *PyErr_Occurred(void);
COLD_ void CPy_AddTraceback(const char *, const char *, int, struct _object *);
"""


def can_compile() -> bool:
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")
    command = [*compiler, "-I", sysconfig.get_path("include"), "-fsyntax-only", "-x", "c", "-"]
    try:
        probe = subprocess.run(command, input=b"#include <Python.h>\n", capture_output=True)
    except OSError:
        return False
    return probe.returncode == 0


def extensions() -> list:
    building = {"bdist_wheel", "build", "build_ext"} & set(sys.argv)
    if not building or os.environ.get("VECBED_COMPILE") == "0" or not can_compile():
        return []
    from mypyc.build import mypycify

    paths = {
        str(path)
        for package, patterns in COMPILED.items()
        for pattern in patterns.split()
        for path in sorted(Path().glob(f"*/{package}/{pattern}.py"))
        if path.stem not in INTERPRETED
    }
    # It reads no installed library, as some hang it. `make lint` checks types with all of them.
    os.environ["MYPYPATH"] = os.pathsep.join(ROOTS)
    flags = ["--config-file=", "--ignore-missing-imports", "--follow-imports=silent"]
    flags += ["--no-site-packages", "--cache-dir=build/mypy"]
    flags += ["--disable-error-code=overload-cannot-match"]  # gRPC's stubs, without their library
    modules = mypycify(
        [*flags, *sorted(paths)], group_name="vecbed_core._compiled", debug_level="0"
    )
    header = Path("build", "cold.h")
    header.write_text(COLD)
    for module in modules:
        # Fused multiply-adds would round differently from interpreted Python.
        flags = ["-ffp-contract=off", "-Wno-error", "-include", str(header)]
        if sys.platform == "linux":
            flags += ["-fno-plt", "--param=max-inline-insns-auto=200"]
            flags += ["--param=inline-unit-growth=80", "--param=large-function-insns=20000"]
        module.extra_compile_args = [*module.extra_compile_args, *flags]
    return modules


packages = {
    name: f"{root}/{name.replace('.', '/')}" for root in ROOTS for name in find_packages(root)
}
setup(
    packages=list(packages),
    package_dir=packages,
    ext_modules=extensions(),
    options={"build_ext": {"parallel": True}},
)
