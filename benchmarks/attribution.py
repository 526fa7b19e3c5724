"""The paper's rule beside the joint rule, on any corpus with gold cues.

It calls the pipeline's operators in this process, so that trials with other references can share one transcript.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np

from benchmarks.microphones import through_random_microphone
from jobs.cli import run
from jobs.runner import options
from mmsi import storage
from mmsi.chunking import planning
from mmsi.chunking.chunk import Chunk, Observations
from mmsi.corpus import Corpus, open_corpus
from mmsi.enrolment import reference_files
from mmsi.metrics.attribution import Attribution
from mmsi.metrics.figures import ATTRIBUTION_TITLES, Share
from mmsi.metrics.renaming import best_renamings, renamed
from mmsi.metrics.scores import CueSource
from mmsi.metrics.words import word_speakers
from mmsi.records import Cues, Participant, Result, Sample
from mmsi.settings import Settings, loading
from mmsi.stages.cutting import questions_of
from operators.asr.operator import Transcribe
from operators.decode.operator import Decode
from operators.decode.references import load_voice
from operators.enrol import Enrol
from operators.people.operator import FindPeople
from operators.runtime import Runtime
from operators.speaker.operator import NameSpeakers

Cast = Callable[[str], tuple[Participant, ...]]
Finished = list[tuple[Sample, Result]]
Figures = dict[str, float | None]

_RULES = ("paper", "joint")
_MEASURES = ("word_speaker_accuracy", "last_speaker_accuracy", "word_error_rate", "box_recall")


class Perception:
    """One rule on one corpus. A model loads only if some recording needs it."""

    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        self.corpus = corpus
        self.samples = {sample.clip.sample_id: sample for sample in corpus.samples()}
        self._settings = settings
        self._runtime = Runtime(threads=os.cpu_count() or 1)
        self._decode = Decode(settings, self._runtime)
        clips = (sample.clip for sample in self.samples.values())
        self._clips = sorted(clips, key=lambda clip: (clip.scene, clip.video, clip.end or 0))
        self._heard = self._decode(list(planning.chunks(self._clips, corpus.participants)))
        if any(chunk.sound for chunk in self._heard):
            self._heard = Transcribe(settings, self._runtime)(self._heard)

    def attribute(self, cast: Cast) -> Finished:
        named = self._perceive([replace(chunk, participants=cast(chunk.scene)) for chunk in self._heard])
        questions = (question for chunk in named for question in questions_of(chunk, self._settings))
        return [(self.samples[q.clip.sample_id], Result(q.clip.sample_id, q.clip.task, q.cues)) for q in questions]

    def enrol(self, scene: str, folder: str) -> tuple[Participant, ...]:
        work = planning.enrolment_chunks(scene, [clip for clip in self._clips if clip.scene == scene])
        seen = self._perceive(self._decode(list(work)))
        voices, faces = (tuple(one for each in seen for one in getattr(each, kind)) for kind in ("voices", "faces"))
        return Enrol(self._settings, self._runtime)([Observations(folder, voices, faces)])[0].participants

    def _perceive(self, chunks: list[Chunk]) -> list[Chunk]:
        if any(chunk.sound for chunk in chunks):
            chunks = self._name_speakers(chunks)
        return self._find_people(chunks) if any(chunk.frames for chunk in chunks) else chunks

    @cached_property
    def _name_speakers(self) -> NameSpeakers:
        return NameSpeakers(self._settings, self._runtime)

    @cached_property
    def _find_people(self) -> FindPeople:
        return FindPeople(self._settings, self._runtime)


def figures(finished: Finished) -> Figures:
    attribution = Attribution(CueSource("tools", verbal=True, nonverbal=True), sentence_model=None)
    for sample, result in finished:
        attribution.add(sample.gold, result.cues)
    found = attribution.figures()
    return {ATTRIBUTION_TITLES[name]: found[name]["percent"] for name in _MEASURES}


def other_microphones(perception: Perception, count: int, folder: str) -> Figures:
    trials = []
    for trial in range(count):
        rng = np.random.default_rng(trial)
        copies: dict[str, str] = {}
        for file in sorted({file for who in _everybody(perception) for file in who.voices}):
            copies[file] = storage.join(folder, f"microphone-{trial}-{len(copies)}.wav")
            storage.write(copies[file], reference_files.wav(through_random_microphone(load_voice(file), rng)))
        cast = _recast(perception, lambda who: tuple(map(copies.__getitem__, who.voices)))  # noqa: B023
        trials.append(figures(perception.attribute(cast))[ATTRIBUTION_TITLES[_MEASURES[0]]] or 0.0)
    return {f"Words, mean of {count} sets of microphones": fmean(trials), "Words, the worst set": min(trials)}


def strangers(perception: Perception) -> Figures:
    """Each name's voice is left out in turn. Shares are of all trials' words together."""
    null, right, lowest = Share(), Share(), 100.0
    for name in sorted({who.name for who in _everybody(perception) if who.voices}):
        own = Share()
        cast = _recast(perception, lambda who: () if who.name == name else who.voices)  # noqa: B023
        for sample, result in perception.attribute(cast):
            # A word that was not heard at all has no speaker either, and must not count as a null.
            heard = [replace(turn, speaker=turn.speaker or name) for turn in result.cues.utterances]
            for turn in sample.gold.utterances:
                marks = list(word_speakers([turn], heard))
                for share in (null, own) if turn.speaker == name else (right,):
                    share.add(marks)
        lowest = min(lowest, own.figure()["percent"] or 0.0)
    return {
        "A stranger's words left null": null.figure()["percent"],
        "The same, for the hardest stranger": lowest,
        "The others' words still right": right.figure()["percent"],
    }


def without_references(perception: Perception, folder: str) -> Figures:
    scenes = sorted({sample.clip.scene for sample in perception.samples.values()})
    found = {scene: perception.enrol(scene, storage.join(folder, str(number))) for number, scene in enumerate(scenes)}
    finished = perception.attribute(found.__getitem__)
    names = best_renamings(finished, found)
    scores = figures([(sample, renamed(result, names[sample.clip.scene])) for sample, result in finished])
    return {f"No references: {name.lower()}": value for name, value in scores.items() if "error" not in name}


def _everybody(perception: Perception) -> Iterator[Participant]:
    scenes = {sample.clip.scene for sample in perception.samples.values()}
    return (who for scene in scenes for who in perception.corpus.participants(scene))


def _recast(perception: Perception, voices: Callable[[Participant], tuple[str, ...]]) -> Cast:
    return lambda scene: tuple(replace(who, voices=voices(who)) for who in perception.corpus.participants(scene))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    options.add_settings_options(parser)
    parser.add_argument("--rule", choices=_RULES, help="only this one")
    parser.add_argument("--microphones", type=int, default=0, metavar="N", help="also N random sets of microphones")
    parser.add_argument("--strangers", action="store_true", help="also with each voice left out in turn")
    parser.add_argument("--without-references", action="store_true", help="also after automatic enrolment")
    arguments = parser.parse_args(argv)

    corpus = open_corpus(arguments.corpus)
    if all(sample.gold == Cues() for sample in corpus.samples()):
        parser.error(f"{corpus.manifest} has no gold utterances or people to score against")
    table: dict[str, Figures] = {}
    for rule in [arguments.rule] if arguments.rule else _RULES:
        chosen: dict[str, Any] = {"reasoning.backend": "turn-taking", "attribution": rule}
        perception = Perception(
            corpus, loading.load(arguments.profile or "portable", options.overrides_from(arguments) | chosen)
        )
        table[rule] = figures(perception.attribute(corpus.participants))
        with tempfile.TemporaryDirectory() as folder:
            table[rule] |= other_microphones(perception, arguments.microphones, folder) if arguments.microphones else {}
            table[rule] |= strangers(perception) if arguments.strangers else {}
            table[rule] |= without_references(perception, folder) if arguments.without_references else {}

    print(f"{corpus.name + ', percent':<48}" + "".join(f"{rule:>8}" for rule in table))
    for measure in table[rule]:
        pair = [column[measure] for column in table.values()]
        if any(value is not None for value in pair):
            print(f"{measure:<48}" + "".join(f"{'-' if value is None else f'{value:.1f}':>8}" for value in pair))
    print(json.dumps(table))
    return 0


if __name__ == "__main__":
    run(main)
