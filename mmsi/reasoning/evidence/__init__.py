"""All that the prior weighs, as named features of each participant and of the answer that nobody is meant."""

from collections.abc import Sequence
from dataclasses import dataclass

from mmsi.reasoning.evidence import turns, words
from mmsi.reasoning.evidence.antecedents import Antecedents
from mmsi.reasoning.evidence.encoder import Encoder
from mmsi.reasoning.evidence.exchange import Exchange, Features
from mmsi.reasoning.evidence.hindsight import Hindsight
from mmsi.reasoning.evidence.looks import Gaze
from mmsi.records import Clip, Cues
from mmsi.tasks import PCR


@dataclass(frozen=True, slots=True)
class Evidence:
    participants: tuple[Features, ...]
    nobody: Features


def evidence_of(clip: Clip, cues: Cues, names: Sequence[str], encoder: Encoder | None) -> Evidence:
    exchange = exchange_of(clip, cues, names)
    gaze = Gaze(exchange, cues.looks)
    people = [turns.of_participant(exchange, name) | gaze.of_participant(name) for name in names]
    nobody = {"bias": 1.0} | turns.of_nobody(exchange) | words.of_nobody(exchange) | gaze.of_nobody()
    if clip.task == PCR.name:
        antecedents = Antecedents(exchange, encoder.suits_she if encoder else lambda _: 0.0)
        people = [own | antecedents.of_participant(name) for own, name in zip(people, names, strict=True)]
        nobody |= antecedents.of_nobody()
    elif encoder:  # Cross-validation found that its states only add noise to "he" and "she".
        nobody |= encoder.of_nobody(exchange)
    return Evidence(tuple(map(_present, people)), _present(nobody))


def hindsight_of(clip: Clip, cues: Cues, names: Sequence[str]) -> Evidence:
    """For a clip with later turns."""
    later = Hindsight(exchange_of(clip, cues, names), clip.later)
    return Evidence(tuple(_present(later.of_participant(name)) for name in names), _present(later.of_nobody()))


def exchange_of(clip: Clip, cues: Cues, names: Sequence[str]) -> Exchange:
    return Exchange.of(cues.utterances, names, (clip.pronoun or "") if clip.task == PCR.name else None)


def _present(features: Features) -> Features:
    return {name: float(value) for name, value in features.items() if value}
