"""Answering the tasks that ask who: by a model, by the turn-taking prior, or by both."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mmsi.chunking.chunk import Question
from mmsi.errors import SampleError
from mmsi.reasoning.conversation import Backend, Request, Response
from mmsi.reasoning.decision import Belief, Candidates, decide, decide_by_prior
from mmsi.reasoning.players import number_players
from mmsi.reasoning.prior import Prior, read_prior, shipped_prior
from mmsi.reasoning.prompts import PromptWriter
from mmsi.reasoning.replies import cues_of
from mmsi.reasoning.rules import RULES, Rules
from mmsi.records import Cues, Failure, Result
from mmsi.settings import Settings
from mmsi.settings.reasoning import ReasoningSettings
from mmsi.stages.reasoner_inputs import attributes_itself, shown, trusted_looks
from operators.runtime import Runtime, loading


class ChooseParticipant:
    def __init__(self, settings: Settings, runtime: Runtime, backend: Backend | None) -> None:
        """Without a `backend`, the prior answers alone."""
        self._settings = reasoning = settings.reasoning
        self._backend, self._trusted_looks = backend, partial(trusted_looks, settings=settings)
        self._prior = load_prior(reasoning, runtime)
        if isinstance(self._prior, Prior) and self._prior.encoder:
            self._prior.encoder.load()  # Now, so that a missing model stops the job and does not fail each sample.
        self._write_prompt = PromptWriter.of(settings)

    def __call__(self, questions: Sequence[Question]) -> list[Result]:
        offered = [self._candidates(question) for question in questions]
        pairs = list(zip(questions, offered, strict=True))
        if self._backend is None:
            return [self._by_prior(*pair) for pair in pairs]
        settled = [self._if_prior_is_sure(*pair) for pair in pairs]
        asked = [pair for pair, result in zip(pairs, settled, strict=True) if result is None]
        responses = self._backend([self._request(*pair, self._backend.media) for pair in asked]) if asked else ()
        answered = iter([self._result(*pair, response) for pair, response in zip(asked, responses, strict=True)])
        return [result or next(answered) for result in settled]

    def _if_prior_is_sure(self, question: Question, candidates: Candidates) -> Result | None:
        if self._settings.cascade is None:
            return None
        result = self._by_prior(question, candidates)
        assert result.answer and result.answer.confidence is not None
        return result if result.answer.confidence >= self._settings.cascade else None

    def _candidates(self, question: Question) -> Candidates:
        if not question.participants:
            raise SampleError(
                f"scene {question.clip.scene} has no participants to choose from. List them in references.jsonl."
            )
        return Candidates(number_players(question.participants, question.cues.people), self._settings.nobody)

    def _request(self, question: Question, candidates: Candidates, media: frozenset[str]) -> Request:
        settings = self._settings
        scoring = settings.answer_by == "scoring"
        seeds: tuple[int | None, ...] = ()
        if not scoring or settings.depth != "none" or settings.prompt != "standard":
            seeds = tuple(_seed(question.clip.sample_id, n) for n in range(settings.sampled_traces)) or (None,)
        return Request(
            self._write_prompt(question, candidates.players, media),
            adapter=settings.adapter_for(question.clip.task),
            options=candidates.options,
            score_directly=len(seeds) < 2,
            seeds=seeds,
            score_drafts=scoring,
        )

    def _by_prior(self, question: Question, candidates: Candidates) -> Result:
        prior = self._prior_of(question, candidates, shown(self._settings).cues(question.cues))
        return Result(question.clip.sample_id, question.clip.task, question.cues, decide_by_prior(candidates, prior))

    def _result(self, question: Question, candidates: Candidates, response: Response | SampleError) -> Result:
        clip, settings = question.clip, self._settings
        own_cues = attributes_itself(settings)
        cues = replace(question.cues, utterances=(), people=()) if own_cues else question.cues
        if isinstance(response, SampleError):
            failure = Failure("reasoning", str(response), response.transient)
            return Result(clip.sample_id, clip.task, cues, failure=failure)
        if own_cues:
            written = cues_of(response.drafts[0].text, candidates.players, clip.start, clip.end or clip.start)
            cues = replace(cues, utterances=written.utterances, people=written.people)
        known = cues if own_cues else shown(settings).cues(cues)
        prior = self._prior_of(question, candidates, known) if settings.uses_prior else None
        answer = decide(candidates, response, prior if settings.weighs_prior else None, settings.prior_weight)
        if prior:  # Also where it only chose which questions to ask, so that its own accuracy is over all of them.
            answer = replace(answer, prior_answer=decide_by_prior(candidates, prior).answer)
        return Result(clip.sample_id, clip.task, cues, answer)

    def _prior_of(self, question: Question, candidates: Candidates, cues: Cues) -> Belief:
        names = [player.participant for player in candidates.players]
        cues = replace(cues, looks=self._trusted_looks(cues) if self._settings.gets_looks else ())
        return self._prior.belief(question.clip, cues, names, candidates.nobody)


def load_prior(settings: ReasoningSettings, runtime: Runtime) -> Prior | Rules:
    if name := settings.prior_file:
        with loading(name, "reasoning.prior"):
            stored = runtime.fetch(name, "reasoning.prior").read_bytes()
        return read_prior(stored, name)
    return shipped_prior(settings.prior) if settings.prior and settings.uses_prior else RULES


def _seed(sample_id: str, draft: int) -> int:
    """Depends on the sample alone, so that its replies do not change with its batch."""
    return int.from_bytes(hashlib.sha256(f"{sample_id}\0{draft}".encode()).digest()[:4]) >> 1
