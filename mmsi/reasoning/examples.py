"""The labelled samples that a prior is fitted on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mmsi.corpus import Corpus
from mmsi.errors import Refusal
from mmsi.reasoning.evidence.hindsight import LATER_TURNS
from mmsi.records import Sample, Utterance


@dataclass(frozen=True, slots=True)
class Example:
    corpus: str
    sample: Sample
    names: tuple[str, ...]
    later: tuple[Utterance, ...] = ()  # The turns after it, where another sample shows them.


def examples_of(corpus: Corpus, split: str) -> list[Example]:
    found, splits = [], set()
    for sample in corpus.samples():
        splits.add(sample.split)
        names = tuple(participant.name for participant in corpus.participants(sample.clip.scene))
        if sample.split == split and sample.gold.utterances and names and (sample.means or sample.answer in names):
            found.append(Example(corpus.manifest, sample, names))
    if split not in splits:
        named = ", ".join(sorted(name for name in splits if name))
        remedy = f"Choose one of {named} with --split" if named else "Give its samples a `split` column"
        raise Refusal(f"{corpus.manifest} has no split {split!r}. {remedy}.")
    if not found:
        raise Refusal(
            f"no sample in split {split!r} of {corpus.manifest} has `utterances`, an `answer` or `means`, and listed "
            "participants, and a prior is fitted on those."
        )
    return with_later_turns(found)


def with_later_turns(examples: Sequence[Example]) -> list[Example]:
    """Samples overlap, so one's last turn may be an earlier turn of another, which then shows what followed it."""

    def key(sample: Sample, turn: Utterance) -> tuple[object, ...]:
        return sample.clip.scene, sample.clip.video, turn.speaker, turn.start, turn.text[:3]

    following: dict[tuple[object, ...], tuple[Utterance, ...]] = defaultdict(tuple)
    for example in examples:
        turns = sorted(example.sample.gold.utterances, key=lambda turn: turn.start)
        for n, turn in enumerate(turns):
            place = key(example.sample, turn)
            following[place] = max(following[place], tuple(turns[n + 1 :]), key=len)

    def later(sample: Sample) -> tuple[Utterance, ...]:
        last = max(sample.gold.utterances, key=lambda turn: turn.end)
        return tuple(turn for turn in following[key(sample, last)] if turn.start >= last.end)[:LATER_TURNS]

    return [replace(example, later=later(example.sample)) for example in examples]
