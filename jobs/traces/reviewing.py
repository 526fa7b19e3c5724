"""The review page's data and decisions. Requests name a trace by key, so no file is ever served by its path."""

import threading
from typing import Any, Literal

from jobs.traces.media import Converter
from mmsi.corpus import open_corpus
from mmsi.errors import Refusal, SampleError
from mmsi.records import Participant
from mmsi.report.previews import PreviewRequest
from mmsi.settings import Settings
from mmsi.traces import form
from mmsi.traces.reviews import key_of, open_traces
from mmsi.traces.trace import Trace

Json = dict[str, Any]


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
        settings = Settings(decode=opened.record.settings["decode"])
        self._playable = Converter("operators.playable:MakePlayable", 16, settings)
        self._previews = Converter("operators.previews:MakePreviews", 256, settings)

    def close(self) -> None:
        self._playable.close()
        self._previews.close()

    def listing(self) -> list[Json]:
        return [
            {"key": key, "sample_id": trace.sample_id, "decision": self._decision(trace)}
            for key, trace in self._traces.items()
        ]

    def card(self, key: str) -> Json:
        trace = self._traces[key]
        clip, reply = self._clips[trace.sample_id], self._reviews.reply(trace)
        labels: dict[str | None, str] = {player.participant: player.player for player in trace.players}
        parts = form.parse(reply)
        return {
            "sample_id": trace.sample_id,
            "task": trace.task,
            "pronoun": clip.pronoun,
            "has_clip": clip.video is not None,
            "players": [
                {"label": player.player, "name": who.name, "images": len(who.images), "voices": len(who.voices)}
                for player, who in zip(trace.players, self._participants(trace), strict=True)
            ],
            "turns": [
                {"label": labels.get(turn.speaker), "start": max(0.0, turn.start - clip.start), "text": turn.text}
                for turn in sorted(trace.cues.utterances, key=lambda turn: turn.start)
            ],
            "boxes": [{"label": labels.get(person.participant), "box": person.box} for person in trace.cues.people],
            "decision": self._decision(trace),
            "reply": reply,
            "original": trace.reply,
            "cue": parts.cue,
            "think": parts.think,
            "answer": parts.answer,
        }

    def decide(self, key: str, action: Literal["accept", "discard", "clear"], text: str | None) -> Json:
        """Stores the decision and returns the updated card. Raises Malformed for an invalid edit."""
        trace = self._traces[key]
        with self._lock:
            if action == "accept":
                self._reviews.accept(trace, text)
            elif action == "discard":
                self._reviews.discard(trace)
            else:
                self._reviews.clear(trace)
        return self.card(key)

    def clip(self, key: str) -> tuple[bytes, str]:
        clip = self._clips[self._traces[key].sample_id]
        if clip.video is None:
            raise LookupError(key)
        return self._playable(clip), "video/webm"

    def reference(self, key: str, kind: Literal["image", "voice"], player: int, number: int) -> tuple[bytes, str]:
        who = self._participants(self._traces[key])[player]
        preview = self._previews(PreviewRequest(kind, (who.images if kind == "image" else who.voices)[number]))
        if preview.missing:
            raise SampleError(preview.missing)
        return preview.content, preview.media_type

    def _participants(self, trace: Trace) -> list[Participant]:
        enrolled = {who.name: who for who in self._corpus.participants(self._clips[trace.sample_id].scene)}
        return [enrolled.get(player.participant, Participant(player.participant)) for player in trace.players]

    def _decision(self, trace: Trace) -> str | None:
        review = self._reviews.of(trace)
        return review.decision if review else None
