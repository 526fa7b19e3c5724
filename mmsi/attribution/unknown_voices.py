"""Open-set speaker identification: telling a stranger from a participant.

A word says too little for that. Each phrase is judged together with the window's other phrases in the same voice.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from mmsi.attribution import timbre
from mmsi.attribution.voice_prints import Floats, VoicePrints, VoiceScale, similarities

# Differences of similarity are in units of the model's `gap`. All but the first of these act only through timbre.
_SOFTNESS = 0.15  # Of the line between the same voice and another.
_TIMBRE_WEIGHT = 0.025
_STRICTER = 0.35  # Added to the threshold where a reference is known to fit the recording's microphone.
_STRICTER_PER_MISMATCH = 0.15
_FITS, _DOES_NOT_FIT, _FAR_OFF = 1.5, 2.3, 4.5  # Timbre mismatches.
_FIT_BY_ASSOCIATION = 0.7  # Share of the other references' fit assumed for one whose owner has not spoken.
_LEAST_SPEECH, _ENOUGH_SPEECH = 0.7, 2.0  # Seconds.
_HALF_WEIGHT_SECONDS = 0.5  # The timbre of less speech depends more on the words than on the voice.
_CLOSE = 0.94  # A GE2E similarity that only a reference's owner reaches.
_BEST_LIKELY = 0.97  # More than this means that the reference was cut from this very sound.
_OWNER_LEAD_WEIGHT = 0.75  # Share of an owner's lead that counts against another voice near the same reference.


@dataclass(frozen=True, slots=True, eq=False)
class StrangerMargins:
    margins: Floats  # By how much each phrase's voice clears the stranger threshold; negative for a stranger.
    fit: float  # From 0 to 1: how far the references seem to come from the window's own microphones.


def stranger_margins(phrases: VoicePrints, references: VoicePrints, scale: VoiceScale) -> StrangerMargins:
    voices = phrases.pooled(_same_voice(phrases, scale))
    similar = similarities(voices, references, scale)
    nearest, best = similar.argmax(axis=1), similar.max(axis=1)
    mismatch = timbre.mismatches(voices.timbres, references.timbres)[np.arange(len(voices)), nearest]

    # A reference from another device matches its owner only loosely, so the threshold has to be lenient. One from
    # the recording's own microphone matches closely, and a loose match then means somebody else.
    fit = float(_fit(np.quantile(mismatch, 0.4, weights=phrases.seconds, method="inverted_cdf")))
    # A little speech can fit by chance, so it counts only where the window as a whole fits.
    trust = np.where(voices.seconds > _ENOUGH_SPEECH, 1, fit * (voices.seconds > _LEAST_SPEECH))
    owners = (np.arange(len(references))[:, None] == nearest) * (best > _CLOSE) * trust * _fit(mismatch)
    fits = owners.max(axis=1)
    # One reference may fit by luck. Two suggest that all were recorded on the spot.
    by_association = _FIT_BY_ASSOCIATION * min(fit, np.sort(np.r_[0, fits])[-2])
    strictness = _STRICTER + _STRICTER_PER_MISMATCH * (mismatch.clip(max=_FAR_OFF) - _FITS)
    owner_lead = (owners[nearest] * (best.clip(max=_BEST_LIKELY) - best[:, None])).max(axis=1, initial=0) / scale.gap
    raised = np.maximum(fits[nearest], by_association) * strictness + _OWNER_LEAD_WEIGHT * owner_lead
    timbre_weight = voices.seconds / (voices.seconds + _HALF_WEIGHT_SECONDS)
    return StrangerMargins((best - scale.stranger) / scale.gap - scale.timbre * timbre_weight * raised, fit)


def _same_voice(phrases: VoicePrints, scale: VoiceScale) -> Floats:
    """(phrases, phrases), from 0 to 1. Unlike clusters, these weights cannot chain two people together."""
    # The full correction would make any two very short phrases look alike.
    reliability = scale.reliability(4 * phrases.seconds)
    similar = phrases.embeddings @ phrases.embeddings.T / np.outer(reliability, reliability)
    by_timbre = scale.timbre * _TIMBRE_WEIGHT * timbre.same_voice_log_odds(phrases.timbres)
    margin = (similar - scale.same_voice) / scale.gap + by_timbre
    return np.maximum(expit(margin / _SOFTNESS), np.eye(len(phrases)))


def _fit(mismatch: Floats) -> Floats:
    return np.interp(mismatch, (_FITS, _DOES_NOT_FIT), (1, 0))
