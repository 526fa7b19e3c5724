"""Inferring a TimeIT turn's task, query and transcript from its text."""

import re

from mmsi.records import Utterance
from mmsi.tasks import TASKS, temporal_tasks
from mmsi.temporal.instructions import WORDING_COUNT, instruction
from mmsi.temporal.parsing import parse, spans

_TRANSCRIPT_LABEL = re.compile(r"(?:transcribed speech|transcript(?:ion)?|subtitles)\s?:", re.IGNORECASE)
_AFTER_TRANSCRIPT = "Based on the video content and possible transcribed speech,"
_SENTENCE_END = re.compile(r"[.!?](?=\s)|\n")
_FORMAT = re.compile(r"\b(?:the )?output format|\ba specific example", re.IGNORECASE)
_LABELLED_QUERY = re.compile(r"\b(?:query|description|sentence)(?: is)? ?:\s*", re.IGNORECASE)
_QUOTE_OPENS = re.compile(r"(?<!\w)['\"\u2018\u201c](?=\S)")
_QUOTE_CLOSES = re.compile(r"['\"\u2019\u201d](?!\w)")
_NEXT_SENTENCE = re.compile(r"[.?!]\s+(?=[A-Z])|\n")
_EXPORTED_WORDINGS = [
    (task, instruction(task, "\0", number).partition("\0"))
    for task in temporal_tasks(TASKS)
    for number in range(WORDING_COUNT)
]
# In order: the first task whose words are in the instruction, or else in the name of its source.
_BY_SCORES = {"highlights": r"query|highlight content|qvh", "summarization": r"summar|key ?frame|tvsum|summe"}
_BY_EVENTS = {
    "speech_transcription": r"transcri|speech|spoken|subtitle|yt.?temporal",
    "step_localization": r"\bsteps?\b|\bcoin\b|hirest",
    "dense_captioning": r"\bevents\b|caption|activitynet|anet|vitt|youcook",
}


def without_transcript(question: str) -> tuple[tuple[Utterance, ...], str]:
    """The timed transcript that opens some questions, and the instruction after it."""
    marks = spans.marks(question)
    if not _TRANSCRIPT_LABEL.match(question) and not (marks and marks[0].span and marks[0].left <= 1):
        return (), question
    speech, joined, asked = question.partition(_AFTER_TRANSCRIPT)
    if not joined:  # The transcript ends with the sentence of its last span. An example of the format is no part of it.
        example = _FORMAT.search(question)
        ends = [mark.right for mark in marks if mark.span and (not example or mark.right < example.start())]
        stop = _SENTENCE_END.search(question, ends[-1] if ends else 0)
        speech, asked = (question[: stop.end()], question[stop.end() :]) if stop else ("", question)
    turns = (Utterance(None, each.start, each.end, each.text or "") for each in parse("speech_transcription", speech))
    return tuple(turns), asked.strip()


def task_of(asked: str, answer: str, source: str) -> str | None:
    """None if the answer gives neither times nor scores."""
    if own := _exported_wording(asked):
        return own[0]
    found = [mark for mark in spans.marks(answer) if mark.span and mark.sure]
    if not found and re.search(r"scores?\b|saliency", answer, re.IGNORECASE):
        query = query_of("highlights", asked)
        return _named(_BY_SCORES, asked, source) or ("highlights" if query else "summarization")
    if not found:
        return None
    captioned = re.match(r"[\])]?\s?[,:-]?\s?\w", answer[found[0].right :]) or len(found) > 1
    if not captioned or (len(found) == 1 and found[0].left > 1 and query_of("grounding", asked)):
        return "grounding"
    return _named(_BY_EVENTS, f"{asked} {answer[: found[0].left]}", source) or "dense_captioning"


def query_of(task: str, asked: str) -> str | None:
    own = _exported_wording(asked)
    if own and own[0] == task:
        return own[1]
    label = _LABELLED_QUERY.search(asked)
    rest = _FORMAT.split(asked[label.end() if label else 0 :])[0]
    opening = _QUOTE_OPENS.match(rest) if label else _QUOTE_OPENS.search(rest)
    if opening and (closings := list(_QUOTE_CLOSES.finditer(rest, opening.end()))):
        # An apostrophe may end a word of the query too, but no punctuation follows it there.
        final = (
            each
            for each in closings
            if not rest[each.end() : each.end() + 1].isspace() or rest[each.start() - 1] == "."
        )
        return rest[opening.end() : next(final, closings[-1]).start()].strip() or None
    return (_NEXT_SENTENCE.split(rest)[0].strip().removesuffix(".") or None) if label else None


def _exported_wording(asked: str) -> tuple[str, str] | None:
    """The task and the query, if these are the words that an export writes."""
    for task, (opening, has_query, closing) in _EXPORTED_WORDINGS:
        if asked == opening or (has_query and asked.startswith(opening) and asked.endswith(closing)):
            return task, asked.removeprefix(opening).removesuffix(closing)
    return None


def _named(words: dict[str, str], *texts: str) -> str | None:
    return next((task for text in texts for task in words if re.search(words[task], text, re.IGNORECASE)), None)
