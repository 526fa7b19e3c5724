"""The paper's recipe, with the code, models and settings of one release, so that the baseline never moves.

It is that release's benchmarks/speed/recipe.py: one sample at a time, on all cores, with each model loaded once.
"""

import json
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks.monitoring import ROOT, watched
from mmsi.errors import Refusal

RELEASE = "a80a9c313db6b05297d6f502bbd64708f79e32f2"
_WRITE_SETTINGS = """
import json, pathlib, sys
from mmsi.settings import loading

profile, overrides, file = sys.argv[1:]
known = loading.flatten(loading.load(profile).model_dump())
settings = loading.load(profile, {key: value for key, value in json.loads(overrides).items() if key in known})
pathlib.Path(file).write_text(settings.model_dump_json())
"""


def check_out(folder: Path) -> Path:
    """The release's source, from this clone's history."""
    archive = folder.with_suffix(".tar")
    asked = subprocess.run(["git", "archive", f"--output={archive}", RELEASE], cwd=ROOT, capture_output=True)
    if asked.returncode:
        raise Refusal(
            f"the recipe is the code of commit {RELEASE[:7]}, which {ROOT} does not hold. "
            "Run this in a full clone (`git fetch --unshallow` completes a shallow one)."
        )
    shutil.unpack_archive(archive, folder, filter="data")
    return folder


def write_settings(source: Path, profile: str, overrides: Mapping[str, Any], file: Path) -> None:
    """The release's own profile, with those of `overrides` that it knows."""
    watched(["-c", _WRITE_SETTINGS, profile, json.dumps(overrides, default=str), file], source=source)
