"""Our packages `jobs` and `operators` have names that a user's project may have too."""

import os
from pathlib import Path

_HOME = Path(__file__).resolve().parents[1]
_NAMES = ("jobs", "operators")


def clash_in(folder: str) -> Path | None:
    """Another's package or module in `folder` that would be imported in place of ours."""
    if os.path.isfile(os.path.join(folder, "mmsi", "packages.py")):  # A copy of this project.
        return None
    # A folder without an __init__.py loses to an installed package, wherever it stands on the path.
    candidates = (Path(folder, each) for name in _NAMES for each in (f"{name}/__init__.py", f"{name}.py"))
    return next(filter(Path.is_file, candidates), None)
