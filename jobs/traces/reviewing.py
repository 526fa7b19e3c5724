"""The review page's data and decisions. Requests name a trace by key, so no file is ever served by its path."""

import threading
from collections import Counter
from dataclasses import asdict
from typing import Any, Literal

from jobs.traces.media import Media
from mmsi.corpus import open_corpus
from mmsi.errors import Refusal
from mmsi.records import Participant
from mmsi.run.fingerprint import digest
from mmsi.settings import Settings
from mmsi.traces import form
from mmsi.traces.documents import Stale
from mmsi.traces.reviews import Review, key_of, open_traces
from mmsi.traces.trace import Trace

Json = dict[str, Any]
Action = Literal["accept", "discard", "clear", "restore"]


class ReviewSession:
    """Methods raise LookupError for an unknown key, clip or reference."""

    def __init__(self, location: str, corpus: str | None = None) -> None:
        opened = open_traces(location)
        if not opened.traces:
            raise Refusal(f"{opened.location} has no kept trace to review. Its attempts/ table says why.")
        try:
            self._corpus = open_corpus(
                corpus or opened.record.corpus,
                need_video=False,
                references=opened.record.references,
                strict=opened.record.reads_strictly,
            )
        except Refusal as refusal:
            raise Refusal(f"{refusal}\nIf the traces' corpus is elsewhere now, name it with --corpus.") from refusal
        self._traces = {key_of(trace): trace for trace in opened.traces}
        wanted = {trace.sample_id for trace in opened.traces}
        self._clips = {one.clip.sample_id: one.clip for one in self._corpus.samples() if one.clip.sample_id in wanted}
        if missing := sorted(wanted - self._clips.keys()):
            raise Refusal(
                f"{self._corpus.manifest} lacks {missing[0]}, which has a trace. Name its corpus with --corpus."
            )
        self._reviews = opened.reviews
        self._lock = threading.Lock()
        self.location, self._media = opened.location, Media(Settings(decode=opened.record.settings["decode"]))

    def close(self) -> None:
        self._media.close()

    def tally(self) -> Counter[str]:
        return Counter(self._decision(trace) or "undecided" for trace in self._traces.values())

    def listing(self) -> list[Json]:
        return [
            {"key": key, "sample_id": trace.sample_id, "decision": self._decision(trace)}
            for key, trace in self._traces.items()
        ]

    def card(self, key: str) -> Json:
        trace = self._traces[key]
        stored = self._reviews.read(trace)
        clip, reply = self._clips[trace.sample_id], self._reviews.reply(trace)
        labels: dict[str | None, str] = {player.participant: player.player for player in trace.players}
        parts = form.parse(reply)
        # Players are numbered anew in each sample, and a colour stays with the person.
        names = [who.name for who in self._corpus.participants(clip.scene)] or sorted(filter(None, labels))
        return {
            "sample_id": trace.sample_id,
            "task": trace.task,
            "pronoun": clip.pronoun,
            "has_clip": clip.video is not None,
            "players": [
                {"label": player.player, "name": who.name, "images": len(who.images), "voices": len(who.voices)}
                | {"colour": names.index(who.name) if who.name in names else None}
                for player, who in zip(trace.players, self._participants(trace), strict=True)
            ],
            "turns": [
                {"label": labels.get(turn.speaker), "start": max(0.0, turn.start - clip.start), "text": turn.text}
                for turn in sorted(trace.cues.utterances, key=lambda turn: turn.start)
            ],
            "boxes": [{"label": labels.get(person.participant), "box": person.box} for person in trace.cues.people],
            "decision": self._decision(trace),
            "state": stored and asdict(stored),
            "revision": digest(stored),
            "reply": reply,
            "original": trace.reply,
            "cue": parts.cue,
            "think": parts.think,
            "answer": parts.answer,
        }

    def decide(
        self, key: str, action: Action, text: str | None, revision: str | None = None, state: Review | None = None
    ) -> Json:
        """Returns the updated card. Raises Malformed for an invalid edit, and Stale if `revision` is outdated."""
        trace = self._traces[key]
        with self._lock:
            if revision not in (None, digest(self._reviews.read(trace))):
                raise Stale("this trace was decided in another tab, and is shown as it is now")
            if action == "accept":
                self._reviews.accept(trace, text)
            elif action == "discard":
                self._reviews.discard(trace)
            else:
                self._reviews.restore(trace, state if action == "restore" else None)
            return self.card(key)

    def clip(self, key: str) -> tuple[bytes, str]:
        clip = self._clips[self._traces[key].sample_id]
        if clip.video is None:
            raise LookupError(key)
        return self._media.clip(clip)

    def reference(self, key: str, kind: Literal["image", "voice"], player: int, number: int) -> tuple[bytes, str]:
        return self._media.reference(self._participants(self._traces[key])[player], kind, number)

    def _participants(self, trace: Trace) -> list[Participant]:
        enrolled = {who.name: who for who in self._corpus.participants(self._clips[trace.sample_id].scene)}
        return [enrolled.get(player.participant, Participant(player.participant)) for player in trace.players]

    def _decision(self, trace: Trace) -> str | None:
        review = self._reviews.of(trace)
        return review.decision if review else None
