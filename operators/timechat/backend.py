"""TimeChat as a reasoner's back end."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import torch

from mmsi.errors import SampleError
from mmsi.grouping import groups
from mmsi.reasoning.conversation import Draft, Request, Response
from mmsi.settings import Settings
from operators import hardware
from operators.reasoning.adapters import Adapters
from operators.reasoning.memory import BoundedCache
from operators.runtime import Runtime, loading
from operators.timechat import decoding
from operators.timechat.folders import ADAPTER_FILES, FrozenParts, TrainedParts
from operators.timechat.inputs import Input, InputBuilder
from operators.timechat.model import TimeChat


@dataclass(frozen=True, slots=True)
class Variant:
    """The model under one adapter, or under none. Variants share the frozen parts."""

    model: TimeChat
    inputs: InputBuilder
    activate: Callable[[], None] = lambda: None


def load(settings: Settings, runtime: Runtime) -> "TimeChatBackend":
    reasoning = settings.reasoning
    dtype = hardware.number_type(reasoning.dtype, on_gpu=torch.bfloat16)

    def variant(trained: TrainedParts) -> Variant:
        config, lora = trained.config.under(settings), str(trained.lora) if trained.lora else None
        model = TimeChat(frozen.vision, trained.connector(config, frozen).to(dtype), frozen.language)
        if trained.lora:
            adapters.load(str(trained.lora), trained.lora)
        inputs = InputBuilder(config, settings, frozen.tokenizer, frozen.bert_tokenizer)
        return Variant(model.eval(), inputs, lambda: adapters.use(lora))

    with loading(reasoning.model, "reasoning.model"):
        folder = runtime.fetch(reasoning.model, "reasoning.model")
        frozen = FrozenParts.load(folder, dtype, hardware.device())
        adapters = Adapters(frozen.language)
        variants: dict[str | None, Variant] = {None: variant(TrainedParts.of_model(folder))}
    for setting, name in reasoning.checkpoints().items():
        if setting.startswith("reasoning.adapter") and name not in variants:
            with loading(name, setting):
                variants[name] = variant(TrainedParts.of_adapter(runtime.fetch(name, setting, ADAPTER_FILES)))
    return TimeChatBackend(variants, settings, runtime)


class TimeChatBackend:
    """Scores no options. Unless `timechat.temperature` is 0, a request without a seed gets one from its content."""

    media = frozenset({"video"})

    def __init__(self, variants: Mapping[str | None, Variant], settings: Settings, runtime: Runtime) -> None:
        self.variants, self._settings, self._runtime = variants, settings, runtime
        # A video's tokens do not depend on the question, and cost more than the answer does.
        self._videos = BoundedCache[torch.Tensor](settings.reasoning.cache_gb * 2**30, lambda tokens: tokens.nbytes)

    @property
    def details(self) -> Mapping[str, object]:
        variant = self.variants.get(self._settings.reasoning.adapter, self.variants[None])
        language, config = variant.model.language, variant.model.connector.config
        return {
            "backend": "model",
            "device": language.device.type,
            "dtype": str(language.dtype).removeprefix("torch."),
            "context": variant.inputs.context,
            **config.model_dump(include={"model_type", "window", "stride", "time_tokenizer"}),
        }

    def __call__(self, requests: Sequence[Request]) -> list[Response | SampleError]:
        # Frames are resized in other threads while the model runs.
        with ThreadPoolExecutor(self._runtime.threads, thread_name_prefix="preprocess") as workers:
            inputs = [workers.submit(self.variants[one.adapter].inputs, one.prompt) for one in requests]
            drafts: list[list[Draft]] = [[] for _ in requests]
            for adapter in dict.fromkeys(request.adapter for request in requests):
                rows = (
                    (number, seed)
                    for number, request in enumerate(requests)
                    if request.adapter == adapter and not inputs[number].exception()
                    for seed in request.seeds or (None,)
                )
                for batch in groups(rows, self._runtime.batch_size):
                    texts = self._write(adapter, [(inputs[number].result(), seed) for number, seed in batch])
                    for (number, _), text in zip(batch, texts, strict=True):
                        drafts[number].append(Draft(text))
        return [_response(*pair) for pair in zip(inputs, drafts, strict=True)]

    @torch.inference_mode()
    def _write(self, adapter: str | None, batch: Sequence[tuple[Input, int | None]]) -> list[str]:
        variant = self.variants[adapter]
        variant.activate()
        videos = {asked.video.digest: asked.video for asked, _ in batch}
        known = {digest: self._videos.get((adapter, digest)) for digest in videos}
        new = [video for digest, video in videos.items() if known[digest] is None]
        for video, tokens in zip(new, variant.model.video_tokens(new), strict=True):
            known[video.digest] = self._videos.put((adapter, video.digest), tokens.clone())
        prompts = [variant.model.embed(asked, known[asked.video.digest]) for asked, _ in batch]
        seeds = [self._seed(asked, seed) for asked, seed in batch]
        tokenizer = variant.inputs.tokenizer
        written = decoding.write(
            variant.model.language, prompts, seeds, self._settings.timechat, tokenizer.eos_token_id
        )
        return [tokenizer.decode(tokens, skip_special_tokens=True).strip() for tokens in written]

    def _seed(self, asked: Input, given: int | None) -> int | None:
        if not self._settings.timechat.temperature:
            return None
        content = hashlib.sha256(asked.video.digest + repr(asked.after).encode()).digest()
        return int.from_bytes(content[:8]) if given is None else given


def _response(prepared: Future[Input], drafts: Sequence[Draft]) -> Response | SampleError:
    try:
        return Response(drafts=tuple(drafts), frames_dropped=prepared.result().frames_dropped)
    except SampleError as error:
        return error
