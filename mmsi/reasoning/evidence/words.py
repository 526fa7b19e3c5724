"""What the words around the pronoun say of whether it means one person: "if you press", "you know", "do you?"."""

import math
import re
import zlib

from mmsi.reasoning.evidence.exchange import YOU, Exchange, Features

HASHED = "#"
"""Marks a feature that stands for words. It is a hash, so that a fitted prior holds no text."""

_CLASSES = {
    "auxiliary": "do did does are were have has can could would will should don didn aren haven won wouldn",
    "condition": "if when whenever once because cause unless where then so that",
    "modal": "can could ca need have d might would just get gotta",
    "mental": "think mean want wanna like said say remember understand agree sure prefer mind",
    "plural": "guys all two both each everyone everybody people three any anybody anyone",
    "wh": "what why how who which",
    "first": "i me my",
    "we": "we us our let",
    "thanks": "thank thanks please sorry",
    "past": "did didn were said had was told got",
    "stop": ". , ? !",
}
_CLASS_OF = {word: name for name, words in reversed(_CLASSES.items()) for word in words.split()}
_PLURAL = re.compile(r"\byou (?:guys|two|three|both|all|people)\b|\b(?:all|each|both|any|some|two|one) of you\b")
_NEAR = 8


def of_nobody(exchange: Exchange) -> Features:
    tokens, place = exchange.last.tokens, exchange.place
    if place is None:
        return {"no_pronoun": 1}
    first, after = exchange.sentence()
    sentence = tokens[first:after]

    def at(step: int) -> str:
        return tokens[place + step] if 0 <= place + step < len(tokens) else "."

    near = tokens[max(first, place - _NEAR) : min(after, place + _NEAR + 1)]
    phrases = [f"0 {at(0)}", f"-1 {at(-1)}", f"1 {at(1)}", f"2 {at(2)}", f"-2 {at(-2)}", f"12 {at(1)} {at(2)}"]
    earlier = [token for turn in exchange.earlier[-2:] for token in turn.tokens]
    return {
        **{_hashed(phrase): 1.0 for phrase in phrases},
        **{_hashed(word): 0.5 for word in near},
        **{f"{_CLASS_OF[at(step)]}_at_{step}": 1.0 for step in (-2, -1, 1, 2) if at(step) in _CLASS_OF},
        **{f"{_CLASS_OF[word]}_near": 1.0 for word in near if word in _CLASS_OF},
        "plural": bool(_PLURAL.search(" ".join(sentence))),
        "filler": at(1) == "know" and at(2) in ",.?!" and _CLASS_OF.get(at(-1)) != "auxiliary",
        "question": sentence[-1] == "?",
        "question_in_turn": "?" in tokens[place:],
        "unfinished": sentence[-1] not in ".?!",
        "length_of_sentence": math.log(len(sentence)) - 2.5,
        "words_before": math.log1p(place) / 2 - 1,
        "repeats": math.log1p(sum(token in exchange.forms for token in tokens[-40:]) or 1) - 0.7,
        "you_before": math.log1p(sum(token in YOU for token in earlier)) / 2,
    }


def _hashed(text: str) -> str:
    return f"{HASHED}{zlib.crc32(text.encode()) & 0xFFFFF:05x}"
