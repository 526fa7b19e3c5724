"""How good the prior's labels are on unfiltered speech, with gold cues and with faulty ones.

DATA holds the test corpora. On `train`, every figure is cross-validated: each fifth of the scenes is answered by priors
that saw none of them in any corpus, the shipped ones being fitted anew without them.
"""

import argparse
import random
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from mmsi.corpus import open_corpus
from mmsi.metrics.labels import TITLES, in_percent, outcome
from mmsi.reasoning.examples import Example, examples_of
from mmsi.reasoning.fitting import FOLDS, blank_prior, fit_prior
from mmsi.reasoning.prior import Prior, shipped_prior
from mmsi.reasoning.rules import RULES, Rules
from mmsi.records import Cues
from mmsi.settings.reasoning import SHIPPED_PRIORS

CORPORA = ("gaze", "sitcom", "you", "addressee")
Corpora = dict[str, list[Example]]
Fault = Callable[[Example, Sequence[str], random.Random], Cues]


def misheard(example: Example, vocabulary: Sequence[str], rng: random.Random) -> Cues:
    """A quarter of the words become others from the corpus, and 5% of the turns go to another speaker."""
    turns = []
    for turn in example.sample.gold.utterances:
        text = " ".join(rng.choice(vocabulary) if rng.random() < 0.25 else word for word in turn.text.split())
        others = [name for name in example.names if name != turn.speaker]
        turns.append(replace(turn, text=text, speaker=rng.choice(others) if rng.random() < 0.05 else turn.speaker))
    return replace(example.sample.gold, utterances=tuple(turns))


def misseen(example: Example, vocabulary: Sequence[str], rng: random.Random) -> Cues:
    """A fifth of the looks get another target."""
    looks = [
        replace(
            look, target=rng.choice([name for name in example.names if name not in (look.participant, look.target)])
        )
        if rng.random() < 0.2
        else look
        for look in example.sample.gold.looks
    ]
    return replace(example.sample.gold, looks=tuple(looks))


FAULTS: dict[str, Fault] = {
    "words and speakers wrong": misheard,
    "looks wrong": misseen,
    "no looks": lambda example, _, __: replace(example.sample.gold, looks=()),
}


def rounds(train: Corpora, test: Corpora | None) -> Iterator[tuple[list[Prior], Corpora, Corpora]]:
    """The shipped priors, what to fit on, and what to answer."""
    if test:
        yield list(map(shipped_prior, SHIPPED_PRIORS)), train, test
        return
    fold_of: dict[str, int] = {}
    for examples in train.values():
        new = {one.sample.clip.scene for one in examples} - fold_of.keys()
        ordered = sorted(new, key=lambda scene: zlib.crc32(scene.encode()))
        fold_of |= {scene: (len(fold_of) + n) % FOLDS for n, scene in enumerate(ordered)}
    for fold in range(FOLDS):
        seen, unseen = (
            {
                name: [one for one in own if (fold_of[one.sample.clip.scene] == fold) == held]
                for name, own in train.items()
            }
            for held in (False, True)
        )
        pooled = [one for own in seen.values() for one in own]
        yield [fit_prior(pooled, blank_prior(pooled, encoder=each))[0] for each in (False, True)], seen, unseen


def answered(prior: Prior | Rules, example: Example, cues: Cues, *, nobody: bool) -> tuple[float, bool, bool]:
    belief = prior.belief(example.sample.clip, cues, example.names, nobody)
    choice = belief.choice(belief.probabilities)
    return outcome([*example.names, None][choice], belief.probabilities[choice], example.sample.answer)


def conditions(
    shipped: Sequence[Prior], own: Prior, examples: Sequence[Example], draws: int
) -> Iterator[tuple[str, str, Example, Prior | Rules, Cues]]:
    vocabulary = [word for one in examples for turn in one.sample.gold.utterances for word in turn.text.split()]
    has_looks, rng = any(one.sample.gold.looks for one in examples), random.Random(0)
    for one in examples:
        gold = one.sample.gold
        yield "rules", "gold", one, RULES, gold
        for name, prior in zip((*SHIPPED_PRIORS, "fitted"), (*shipped, own), strict=True):
            yield name, "gold", one, prior, gold
        for name, fault in FAULTS.items():
            for _ in range(draws if has_looks or "looks" not in name else 0):
                yield "fitted", name, one, own, fault(one, vocabulary, rng)
        if one.later:
            knowing = replace(one, sample=replace(one.sample, clip=replace(one.sample.clip, later=one.later)))
            yield "fitted", "later turns known, unused", one, own, gold
            yield "fitted", "later turns known, used", knowing, own, gold


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("--split", choices=("train", "test"), default="train")
    parser.add_argument("--draws", type=int, default=2, help="of each random fault, pooled")
    options = parser.parse_args(argv)
    corpora = {name: open_corpus(f"{options.data}/{name}", need_video=False, enrols=False) for name in CORPORA}
    train = {name: examples_of(corpus, "train") for name, corpus in corpora.items()}
    test = {name: examples_of(corpus, "test") for name, corpus in corpora.items()} if options.split == "test" else None

    found = defaultdict(list)
    for shipped, seen, unseen in rounds(train, test):
        for name in CORPORA:
            nobody = any(one.sample.means for one in train[name])
            own, _ = fit_prior(seen[name], shipped[-1])
            for prior, cues, example, chosen, given in conditions(shipped, own, unseen[name], options.draws):
                result = answered(chosen, example, given, nobody=nobody)
                found[name, example.sample.clip.task, prior, cues].append(result)
                if nobody and cues == "gold":
                    found["with means", "both", prior, cues].append(result)
    print("| corpus | task | prior | cues |", " | ".join(TITLES.values()), "| samples |\n" + "|---" * 11 + "|")
    for key, outcomes in sorted(found.items()):
        figures = in_percent(np.array(outcomes))
        shown = ["-" if figures[name] is None else f"{figures[name]:.1f}" for name in TITLES]
        print("|", " | ".join([*key, *shown, str(len(outcomes))]), "|")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
