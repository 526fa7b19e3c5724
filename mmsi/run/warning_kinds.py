"""The kinds of warning that a record holds. Code looks at a warning's kind, and never at its words."""

from typing import Literal, get_args

ScoringWarning = Literal[
    "model_labelled", "no_meteor", "substitute_meteor", "no_duration", "renamed", "no_sentence_model"
]
WarningKind = Literal["setup", "corpus", "versions", "recordings", "other_inputs", "samples"] | ScoringWarning
SCORING_WARNINGS: tuple[ScoringWarning, ...] = get_args(ScoringWarning)

# The first release stored the words alone. These are its words, and do not follow today's.
_FIRST_RELEASE: dict[str, WarningKind] = {
    "Scored against model-labelled samples": "model_labelled",
    "METEOR and SODA_c were not measured": "no_meteor",
    "METEOR and SODA_c come from a substitute": "substitute_meteor",
    "The length of the video is unknown": "no_duration",
    "Scenes without references were enrolled automatically": "renamed",
    "Verbal attribution was not measured": "no_sentence_model",
    "The corpus differs from the one that was run": "other_inputs",
}


def by_kind(lines: list[str], stored_kinds: dict[str, list[str]]) -> dict[str, list[str]]:
    known = {line: kind for kind, own in stored_kinds.items() for line in own}
    found: dict[str, list[str]] = {}
    for line in lines:
        earlier = next((kind for words, kind in _FIRST_RELEASE.items() if line.startswith(words)), "setup")
        found.setdefault(known.get(line, earlier), []).append(line)
    return found
