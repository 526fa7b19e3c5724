"""Our packages `jobs` and `operators` have names that a user's project may have too."""

import os
from importlib.util import find_spec
from pathlib import Path

from mmsi.errors import Refusal

_HOME = Path(__file__).resolve().parents[1]
_NAMES = ("jobs", "operators")


def clash_in(folder: str) -> Path | None:
    """Another's package or module in `folder` that would be imported in place of ours."""
    if os.path.isfile(os.path.join(folder, "mmsi", "packages.py")):  # A copy of this project.
        return None
    # A folder without an __init__.py loses to an installed package, wherever it stands on the path.
    candidates = (Path(folder, each) for name in _NAMES for each in (f"{name}/__init__.py", f"{name}.py"))
    return next(filter(Path.is_file, candidates), None)


def require_ours() -> None:
    for name in _NAMES:
        origin = Path(((spec := find_spec(name)) and spec.origin) or _HOME / name / "__init__.py")
        if clash := clash_in(str(origin.parents[1 if origin.name == "__init__.py" else 0])):
            raise Refusal(
                f"{clash} hides a package of omni-mmsi, which installs its own `jobs` and `operators`. "
                "Rename yours, move it into a package, or run the `mmsi` command without it on PYTHONPATH."
            )
