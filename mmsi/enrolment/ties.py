"""Active speaker detection: matching voices to faces by whose mouth moves while a voice speaks."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from mmsi.chunking.chunk import FaceObservation, VoiceObservation

_LEAST_READINGS = 4  # A second of the face while the voice speaks, and one while it does not.
_LEAST_AGREEMENT = 0.65
_LEAST_DEVIATIONS = 2.5  # From chance.
_LEAST_LEAD = 0.1  # In agreement, over every rival for the voice or the face.


def tie(voices: Sequence[Sequence[VoiceObservation]], faces: Sequence[Sequence[FaceObservation]]) -> dict[int, int]:
    """The index of each voice's face. A voice whose face is unsure is left out."""
    agreements, sure = np.zeros((len(voices), len(faces))), np.zeros((len(voices), len(faces)), bool)
    for column, face in enumerate(faces):
        readings = [(one.video, time, amount) for one in face for time, amount in one.mouth_motion]
        ranks = rankdata([amount for _, _, amount in readings])
        for row, voice in enumerate(voices):
            agreement, deviations = _agreement(ranks, _speaking(voice, readings))
            agreements[row, column] = agreement
            sure[row, column] = agreement >= _LEAST_AGREEMENT and deviations >= _LEAST_DEVIATIONS
    ties = {}
    for row, column in zip(*np.nonzero(sure), strict=True):
        rivals = np.concatenate([np.delete(agreements[row], column), np.delete(agreements[:, column], row)])
        if agreements[row, column] - rivals.max(initial=0) >= _LEAST_LEAD:
            ties[int(row)] = int(column)
    return ties


def _speaking(voice: Sequence[VoiceObservation], readings: Sequence[tuple[str, float, float]]) -> NDArray[np.bool_]:
    spans = defaultdict(list)
    for one in voice:
        spans[one.video].append((one.start, one.end))
    limits = {video: np.array(own).T for video, own in spans.items()}
    return np.array(
        [
            video in limits and ((limits[video][0] <= time) & (time <= limits[video][1])).any()
            for video, time, _ in readings
        ],
        bool,
    )


def _agreement(ranks: NDArray[np.float64], speaking: NDArray[np.bool_]) -> tuple[float, float]:
    """How often a face moves more during the voice than outside it, and the Mann-Whitney z of that share.

    A face is compared only with itself, as some people fidget, chew or sit nearer the camera.
    """
    during, outside = int(speaking.sum()), int((~speaking).sum())
    if min(during, outside) < _LEAST_READINGS:
        return 0.0, 0.0
    share = (ranks[speaking].sum() - during * (during + 1) / 2) / (during * outside)
    return share, (share - 0.5) / np.sqrt((during + outside + 1) / (12 * during * outside))
