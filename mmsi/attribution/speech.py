"""The two rules that give words their speakers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmsi.attribution import timbre
from mmsi.attribution.speaker_path import best_path, change_costs, pauses, posteriors
from mmsi.attribution.unknown_voices import stranger_margins
from mmsi.attribution.voice_prints import Floats, VoicePrints, VoiceScale
from mmsi.records import Word

SNIPPET_SECONDS = 1.0  # Less tells a voice model too little; more blurs quick turns.
LAG = 0.04  # Seconds by which a word's sound follows Whisper's times for it.

_SHORTEST_SNIPPET = 0.13  # Seconds. A lone fragment with less sound than this stays unnamed.
_EVIDENCE_PER_SECOND = 20.0  # Log odds from a second of speech that is one `gap` nearer to one voice than to another.
_TIMBRE_WEIGHT = 0.24
_TIMBRE_LIMIT = 1.0  # In `gap`s.
_STRANGER_WEIGHT = 2.0
_STRANGER_COST = 1.0  # For each phrase: strangers are the rarer case, so a word or two is not enough to tell one.
_MICROPHONE_CORRECTION = 0.4


def name_segment(words: Sequence[Word], similarities: Floats, names: Sequence[str]) -> tuple[Word, ...]:
    """The paper's rule: the whole segment goes to the most similar reference, however dissimilar that is."""
    score = float(similarities.max().clip(0, 1))
    return tuple(replace(word, speaker=names[int(similarities.argmax())], score=score) for word in words)


def snippets(words: Sequence[Word]) -> list[tuple[float, float]]:
    """The sound to embed for each word: about a second around it, which reaches across no pause."""
    spans = []
    for phrase in np.split(np.arange(len(words)), np.flatnonzero(pauses(words)) + 1):
        for word in (words[index] for index in phrase):
            first, last = words[phrase[0]].start, words[phrase[-1]].end + 2 * LAG
            length = max(SNIPPET_SECONDS, word.end - word.start)
            start = max(first, min((word.start + word.end - length) / 2 + LAG, last - length))
            spans.append((start, min(last, start + length)))
    return spans


def speech_seconds(words: Sequence[Word]) -> Floats:
    """How much each word counts. Very short and very long word times are mostly errors of alignment."""
    return np.clip([word.end - word.start for word in words], 0.1, 0.6)


def name_words(
    words: Sequence[Word], prints: VoicePrints, references: VoicePrints, names: Sequence[str], scale: VoiceScale
) -> tuple[Word, ...]:
    """The joint rule, for one window: the best path through the participants and a stranger, word by word."""
    evidence = _EVIDENCE_PER_SECOND * prints.seconds
    scores = evidence[:, None] * (prints.embeddings @ references.embeddings.T) / scale.gap
    by_timbre = _TIMBRE_WEIGHT * timbre.log_likelihoods(prints.timbres, references.timbres)
    # A telephone line or a codec makes a reference look impossible, which must not overrule the voice model.
    worst = by_timbre.max(axis=1) - _TIMBRE_LIMIT * evidence
    scores = scores + scale.timbre * np.maximum(by_timbre, worst[:, None])
    costs = change_costs(words)

    # A first path finds where the voice changes, so that whole phrases can be checked for strangers.
    phrase_of = np.r_[0, np.cumsum(pauses(words) | (np.diff(best_path(scores, costs)) != 0))]
    known = stranger_margins(prints.pooled(np.eye(phrase_of[-1] + 1)[phrase_of].T), references, scale)

    # Another microphone can lower all of one reference's scores, and its owner's words then go to a similar voice.
    # Part of the difference between the references' best scores is therefore taken to be the microphones'.
    peaks = np.quantile(scores / evidence[:, None], 0.8, axis=0)
    scores = scores - scale.timbre * _MICROPHONE_CORRECTION * (1 - known.fit) * np.outer(evidence, peaks)

    named = scores[np.arange(len(words)), best_path(scores, costs)]
    against = (
        _STRANGER_WEIGHT * evidence * known.margins[phrase_of] + _STRANGER_COST / np.bincount(phrase_of)[phrase_of]
    )
    scores = np.column_stack([scores, named - against])
    speakers = [*names, None]
    path, chances = best_path(scores, costs), posteriors(scores, costs)
    return tuple(
        replace(word, speaker=speakers[column], score=round(float(row[column]), 3))
        if end - start >= _SHORTEST_SNIPPET
        else word
        for word, (start, end), column, row in zip(words, snippets(words), path, chances, strict=True)
    )
