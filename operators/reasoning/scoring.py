"""The model's own probability of each option, as the continuation of a reply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from mmsi.reasoning.replies import ANSWER_CLOSE, ANSWER_OPEN, before_answer
from operators.reasoning.chat_model import ChatModel
from operators.reasoning.engine import LogitsRequest, Session, shared_length

Ids = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Endings:
    """A reply for each option, as far as it takes to tell it from all others. They share `stem` tokens."""

    replies: tuple[Ids, ...]
    stem: int

    def contexts(self) -> list[Ids]:
        """The fewest replies whose logits cover every option: one, when a single digit decides."""
        found: list[Ids] = []
        for reply in sorted(self.replies, key=len, reverse=True):
            if not any(context[: len(reply) - 1] == reply[:-1] for context in found):
                found.append(reply[:-1])
        return found


def endings(chat: ChatModel, written: Sequence[int], options: Sequence[str]) -> Endings:
    """Each option as the answer after the trace in `written`, in place of the answer that it may have stated."""
    trace = before_answer(chat.decode(written)) or chat.reply_lead
    # A token may straddle the trace's end. It is written anew, together with the answer.
    kept = len(written)
    while not trace.startswith(text := chat.decode(written[:kept])):
        kept -= 1
    lead = trace[len(text) :] + ANSWER_OPEN
    closed = [(*written[:kept], *chat.encode(lead + option + ANSWER_CLOSE)) for option in options]
    replies = []
    for option, reply in zip(options, closed, strict=True):
        # Only the closing tag tells Player1 from Player10.
        distinct = max((shared_length(reply, other) + 1 for other in closed if other is not reply), default=0)
        replies.append(reply[: max(distinct, kept + len(chat.encode(lead + option)))])
    return Endings(tuple(replies), min(shared_length(replies[0][:-1], reply) for reply in replies))


def score(session: Session, by_row: Mapping[int, Endings]) -> dict[int, tuple[float, ...]]:
    totals = {row: [0.0] * len(options.replies) for row, options in by_row.items()}
    waiting = {row: options.contexts() for row, options in by_row.items()}
    while waiting := {row: contexts for row, contexts in waiting.items() if contexts}:
        asked = {row: contexts.pop() for row, contexts in waiting.items()}
        readings = [LogitsRequest(row, context, len(context) - by_row[row].stem + 1) for row, context in asked.items()]
        for reading, logits in zip(readings, session.read(readings), strict=True):
            options, log_probabilities = by_row[reading.row], logits.float().log_softmax(-1).cpu()
            for index, reply in enumerate(options.replies):
                if reading.reply[: len(reply) - 1] == reply[:-1]:
                    tokens = reply[options.stem :]
                    totals[reading.row][index] = float(log_probabilities[range(len(tokens)), tokens].sum())
    return {row: tuple(torch.tensor(total, dtype=torch.float64).softmax(0).tolist()) for row, total in totals.items()}
