"""LoRA on the language model of any Transformers chat model. Its towers stay as they are."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from safetensors.torch import save_file
from transformers.pytorch_utils import Conv1D

from mmsi import checkpoints, storage
from mmsi.errors import SampleError
from mmsi.reasoning.conversation import Request
from mmsi.reasoning.replies import ANSWER_OPEN
from mmsi.reasoning.temporal_prompts import TimedPrompt
from mmsi.settings import Settings
from mmsi.settings.training import TrainingSettings
from mmsi.training.examples import Example
from operators.reasoning.adapters import ADAPTER_FILES, Adapters
from operators.reasoning.chat_model import ChatModel
from operators.reasoning.engine import LogitsRequest
from operators.reasoning.in_process import InProcess
from operators.reasoning.loading import load_chat_model
from operators.runtime import Runtime, loading
from operators.training.precision import number_type
from operators.training.trainable import Trainable

_NO_FRAME_FITS = "the context holds none of its frames. Raise reasoning.context, or lower reasoning.max_new_tokens."


@dataclass(frozen=True, slots=True, eq=False)
class Encoded:
    prompt: Any  # As the engine of inference prepares it.
    reply: tuple[int, ...]  # With the token that ends the turn.


class _Inference(InProcess):
    def fitted(self, request: Request, reply_length: int) -> Any:
        """The prompt with the same frames that inference would keep."""
        prompt, dropped = self._fit(request)
        if isinstance(request.prompt, TimedPrompt) and dropped >= request.prompt.frame_count:
            raise SampleError(_NO_FRAME_FITS)  # Training without frames would teach it to guess.
        if prompt.length + reply_length > self._context:
            raise SampleError(
                f"the prompt has {prompt.length} tokens and the reply {reply_length}, but the context holds "
                f"{self._context}. Raise reasoning.max_new_tokens, so that frames make room, or reasoning.context."
            )
        return prompt


class TrainableChatModel(Trainable[Encoded]):
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._settings, self._runtime = settings.reasoning, runtime
        name, start = self._settings.model, self._settings.adapter
        with loading(name, "reasoning.model"):
            folder = runtime.fetch(name, "reasoning.model")
            self._chat = chat = load_chat_model(folder, number_type(self._settings.dtype))
            self._end_of_reply = chat.end_of_reply()
        self.model, self.media = chat.model, chat.media
        if start:
            with loading(start, "reasoning.adapter"):
                adapters = Adapters(chat.model)
                adapters.load(start, runtime.fetch(start, "reasoning.adapter", ADAPTER_FILES))
            self._peft, self._slot = adapters.resume(start)
        else:
            self._peft, self._slot = get_peft_model(chat.model, _lora(chat, settings.training)), "default"
        for weight in self.model.parameters():
            if weight.requires_grad:
                weight.data = weight.data.float()  # In bf16, a small step would round to none.
        if self.model.device.type == "cuda":
            self.save_memory()
        # The vision and audio towers are frozen, so their cached outputs stay valid throughout training.
        self._inference = _Inference(chat, Adapters(chat.model), self._settings, runtime)
        self._engine: Any = self._inference.engine
        self._special = set(chat.tokenizer.all_special_ids) - {chat.tokenizer.unk_token_id}

    def save_memory(self) -> None:
        """Gradient checkpointing."""
        if self.model.supports_gradient_checkpointing:
            self.model.activation_checkpointing_enable({"use_reentrant": False})
            # Only the reentrant kind needs this, which would carry the backward pass into the towers.
            self.model.disable_input_require_grads()

    def set_training(self, training: bool) -> None:
        self.model.eval()
        self._chat.decoder.train(training)

    def prepare(self, example: Example) -> Encoded:
        ids = self._chat.encode(self._chat.reply_lead + example.reply)
        if special := self._special.intersection(ids):
            token = self._chat.tokenizer.convert_ids_to_tokens(min(special))
            raise SampleError(f"its reply holds {token}, which is one of the model's special tokens. Edit it out.")
        reply = (*ids, self._end_of_reply)
        is_written = self._settings.answer_by == "generation" or not example.reply.startswith(ANSWER_OPEN)
        request = Request(example.prompt, seeds=(None,) if is_written else ())
        return Encoded(self._inference.fitted(request, len(reply)), reply)

    def loss(self, batch: Sequence[Encoded]) -> tuple[torch.Tensor, int]:
        logits = torch.cat([self.reply_logits(example) for example in batch])
        wanted = torch.tensor([token for example in batch for token in example.reply], device=logits.device)
        return torch.nn.functional.cross_entropy(logits.float(), wanted, reduction="sum"), len(wanted)

    def reply_logits(self, example: Encoded) -> torch.Tensor:
        """One row for each token of the reply. Those of a long prompt would take more memory than all else."""
        fed, count = example.reply[:-1], len(example.reply)
        with torch.autocast(self.model.device.type, self.model.dtype, enabled=self.model.dtype != torch.float32):
            if not self._chat.batchable:
                return self._engine.open([example.prompt], None, count).read([LogitsRequest(0, fed, count)])[0]
            with torch.no_grad():
                tokens = self._engine.tokens(example.prompt, fed)
            embeddings, positions = tokens.embeddings[None], tokens.positions[:, None]
            hidden = self._chat.decoder(
                inputs_embeds=embeddings,
                position_ids=positions[0] if len(positions) == 1 else positions,
                # Without a mask, Transformers takes positions that repeat for several sequences in one row.
                attention_mask=torch.ones(embeddings.shape[:2], dtype=torch.long, device=embeddings.device),
                use_cache=False,
            ).last_hidden_state
            return self.model.get_output_embeddings()(hidden[0, -count:])

    def backend(self) -> InProcess:
        return InProcess(self._chat, Adapters(self.model), self._settings, self._runtime)

    def save(self, folder: Path) -> None:
        name, config = self._settings.model, copy.copy(self._peft.peft_config[self._slot])
        config.base_model_name_or_path = storage.redact(name)
        config.inference_mode, config.task_type = True, "CAUSAL_LM"
        if checkpoints.on_hub(name):
            config.base_model_name_or_path, config.revision = name.partition("@")[0], self._runtime.revisions.get(name)
        config.save_pretrained(str(folder))
        weights = get_peft_model_state_dict(self._peft, adapter_name=self._slot, save_embedding_layers=False)
        on_cpu = {key: weight.cpu().contiguous() for key, weight in weights.items()}
        save_file(on_cpu, folder / "adapter_model.safetensors", {"format": "pt"})


def _lora(chat: ChatModel, training: TrainingSettings) -> LoraConfig:
    """Every linear layer of the language model, as LLaMA-Factory has it. Bare names would reach the towers too."""
    decoder, head = chat.decoder, chat.model.get_output_embeddings()
    path = next(name for name, module in chat.model.named_modules() if module is decoder)
    kinds = {
        name.rpartition(".")[2]
        for name, module in decoder.named_modules()
        if isinstance(module, torch.nn.Linear | Conv1D) and module is not head
    }
    return LoraConfig(
        r=training.rank,
        lora_alpha=training.lora_alpha,
        lora_dropout=training.dropout,
        target_modules=rf"{re.escape(path)}.*\.({'|'.join(sorted(kinds))})",
    )
