"""TimeChat under `mmsi train`: the connector and the language model's LoRA learn, and the rest is frozen."""

import json
import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from peft import get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import load_file

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.settings import Settings
from mmsi.training.examples import Example
from operators import hardware
from operators.runtime import Runtime, loading
from operators.timechat import folders
from operators.timechat.backend import TimeChatBackend, Variant
from operators.timechat.config import Lora
from operators.timechat.folders import FrozenParts, TrainedParts
from operators.timechat.inputs import Input, InputBuilder
from operators.timechat.model import TimeChat
from operators.timechat.weights import check
from operators.training.precision import number_type
from operators.training.trainable import Trainable

Prepared = tuple[Input, list[int]]

_WIDTH_PER_MICRO_BATCH = 4096  # The 7B takes one example at a time, and a narrower model more.


class TrainableTimeChat(Trainable[Prepared]):
    DEFAULTS: ClassVar[Mapping[str, Any]] = {
        "epochs": 3,
        "batch_size": 32,
        "learning_rate": 3e-5,
        "warmup": 0.6 / 3,
        "warmup_from": 1e-6 / 3e-5,
        "decay_to": 1e-5 / 3e-5,
        "weight_decay": 0.05,
        "rank": 32,
        "alpha": 32,
        "dropout": 0.1,
        "per_task": False,
    }
    DRAWS_FRAMES = True
    media = TimeChatBackend.media

    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._settings, self._runtime = settings, runtime
        reasoning, training = settings.reasoning, settings.training
        name, setting = reasoning.model, "reasoning.model"
        with loading(name, setting):
            folder = runtime.fetch(name, setting)
            frozen = FrozenParts.load(folder, number_type(reasoning.dtype), hardware.device())
            start = TrainedParts.of_model(folder)
        lora = Lora(rank=training.rank, alpha=training.lora_alpha)
        self._peft = get_peft_model(frozen.language, folders.lora_config(lora, training.dropout))
        if reasoning.adapter:
            name, setting = reasoning.adapter, "reasoning.adapter"
        with loading(name, setting):
            if reasoning.adapter:
                start = TrainedParts.of_adapter(runtime.fetch(name, setting, folders.ADAPTER_FILES))
            config = start.config.under(settings).model_copy(update={"lora": lora})
            self.model = TimeChat(frozen.vision, start.connector(config, frozen), frozen.language)
            if start.lora:
                self._continue_from(start.lora, name)
        if frozen.language.device.type == "cuda":
            frozen.language.activation_checkpointing_enable()
        self._inputs = InputBuilder(config, settings, frozen.tokenizer, frozen.bert_tokenizer)
        self.micro_batch_size = max(
            1, _WIDTH_PER_MICRO_BATCH // max(frozen.language.config.hidden_size, config.vision.width)
        )

    def prepare(self, example: Example) -> Prepared:
        asked = self._inputs(example.prompt, None if example.seed is None else random.Random(example.seed))
        return asked, self._inputs.answer(asked, example.reply)

    def loss(self, batch: Sequence[Prepared]) -> tuple[torch.Tensor, int]:
        losses = self.model([asked for asked, _ in batch], [answer for _, answer in batch])
        return losses.sum(), len(losses)

    def backend(self) -> TimeChatBackend:
        return TimeChatBackend({None: Variant(self.model, self._inputs)}, self._settings, self._runtime)

    def save(self, folder: Path) -> None:
        config = self.model.connector.config
        folders.save_lora(self._lora_weights(), config.lora, folder)
        folders.save_weights(self.model.connector, folder / folders.CONNECTOR)
        config.write(folder / folders.ADAPTER_CONFIG)

    def _lora_weights(self) -> dict[str, torch.Tensor]:
        return get_peft_model_state_dict(self._peft, save_embedding_layers=False)

    def _continue_from(self, folder: Path, name: str) -> None:
        stored, training = json.loads((folder / "adapter_config.json").read_bytes()), self._settings.training
        rank, alpha = stored["r"], stored["lora_alpha"]
        if (rank, alpha) != (training.rank, training.lora_alpha):
            raise Refusal(
                f"training goes on from the LoRA weights of {storage.redact(name)}, so it must keep their rank and "
                f"scale. Pass --set training.rank={rank} --set training.alpha={alpha:g}."
            )
        weights = load_file(folder / folders.LORA_WEIGHTS)
        check(weights, {key: weight.shape for key, weight in self._lora_weights().items()})
        set_peft_model_state_dict(self._peft, weights)
