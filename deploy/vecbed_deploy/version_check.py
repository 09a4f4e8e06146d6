"""What vecbed a machine has. It is sent by value, so that it runs where vecbed is missing."""

import hashlib
import re
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path


def installed() -> str | None:
    """Its version, and a digest of its source, which two checkouts of one version may differ in."""
    try:
        packages = sorted(str(metadata.distribution("vecbed").read_text("top_level.txt")).split())
    except metadata.PackageNotFoundError:
        return None
    specs = [*map(find_spec, packages)]
    roots = [Path(spec.origin).parent for spec in specs if spec and spec.origin]
    if len(roots) < len(packages):
        return None
    digest = hashlib.sha256()
    for root in roots:
        for path in sorted([*root.rglob("*.py"), *root.rglob("presets/*.yaml")]):
            digest.update(path.read_bytes())
    version = re.search(r'__version__ = "(.*)"', (roots[0] / "__init__.py").read_text())
    return f"{version[1] if version else '?'} (source {digest.hexdigest()[:8]})"
