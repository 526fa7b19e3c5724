"""The GE2E weights that Resemblyzer's makers publish inside their wheel. Needs no torch.

The package itself is no dependency, since it would bring webrtcvad, librosa and an obsolete `typing` with it.
"""

import importlib.util
from pathlib import Path

from operators.packaged_weights import PackagedWeights

FILE = "pretrained.pt"
DIGESTS = {FILE: "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"}
_WEIGHTS = PackagedWeights("Resemblyzer==0.1.4", "speaker.model", DIGESTS)


def fetch_resemblyzer() -> Path:
    """The weights file: an installed copy, or else the cache's, which pip downloads on first use."""
    installed = importlib.util.find_spec("resemblyzer")  # Finds the package without running it.
    if installed and installed.origin and _WEIGHTS.are_in(folder := Path(installed.origin).parent):
        return folder / FILE
    return _WEIGHTS.fetch() / FILE
