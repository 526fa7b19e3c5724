"""A Transformers chat or vision-chat model, and how a prompt becomes its input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from jinja2 import TemplateError
from PIL import Image

from mmsi.media import Frame
from mmsi.reasoning.conversation import Footage, Part, Photo, Prompt, Voice
from operators.quick_layers import Arithmetic
from operators.reasoning.references import References

Medium = Photo | Voice | Footage | Frame

# Decoders that use plain causal attention through Transformers' attention interface, and do not scale their logits.
_BATCHABLE = {"llama", "mistral", "qwen2", "qwen3", "qwen2_5_omni_text"}
_FIXED_ROPE = {"default", "linear", "llama3", "yarn"}  # The others depend on the longest sequence in the batch.


@dataclass(frozen=True, slots=True, eq=False)
class Span:
    """A run of tokens: text, or the placeholders of one medium with the processor's tensors for it."""

    ids: torch.Tensor
    positions: torch.Tensor | None = None  # Axes by tokens, from 0. None: one step a token on every axis.
    tensors: Mapping[str, torch.Tensor] = field(default_factory=dict)


class ChatModel:
    """Any model of these kinds. A subclass adds what the batched engine needs to take a family's media."""

    position_axes = 1
    arithmetic: Arithmetic | None = None

    def __init__(self, model: Any, processor: Any, references: References) -> None:
        """`processor` is the tokenizer, for a model of text alone."""
        self.model, self.processor, self.references = model.eval(), processor, references
        self.tokenizer = getattr(processor, "tokenizer", processor)
        self._template = processor.chat_template or self.tokenizer.chat_template
        if not self._template:
            raise ValueError("it has no chat template, so it is not a chat model")
        self._has_system_role = self._keeps_system_message()
        stops = model.generation_config.eos_token_id
        self.stop_ids = {*(stops if isinstance(stops, list) else [stops]), self.tokenizer.eos_token_id} - {None}
        self.reply_lead = self._space_before_reply()
        self.encode("")  # The first call may reconfigure the tokenizer, which threads cannot do at once.

    @property
    def media(self) -> frozenset[str]:
        return frozenset({"image"} if hasattr(self.processor, "image_processor") else ())

    @property
    def decoder(self) -> Any:
        return self.model.get_decoder()

    @property
    def batchable(self) -> bool:
        """Whether the batched engine computes exactly what this model's own forward pass does."""
        return not self.media and self._decoder_is_plain()

    @property
    def context(self) -> int | None:
        return getattr(self.model.config.get_text_config(), "max_position_embeddings", None)

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    def decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)

    def chat_text(self, system: str, user: str | Sequence[Mapping[str, str]]) -> str:
        """The conversation in the model's own format, up to where its reply begins."""
        if self._has_system_role:
            return self._render([("system", system), ("user", user)])
        if isinstance(user, str):
            return self._render([("user", f"{system}\n\n{user}")])
        return self._render([("user", [{"type": "text", "text": f"{system}\n\n"}, *user])])

    def end_of_reply(self) -> int:
        """The token with which the chat template closes a reply, which need not be the tokenizer's own."""
        answered = self._render([("user", "(question)"), ("assistant", "(reply)")], reply_follows=False)
        closing = [token for token in self.encode(answered.rpartition("(reply)")[2]) if token in self.stop_ids]
        return closing[0] if closing else self.tokenizer.eos_token_id

    def flatten(self, parts: Sequence[Part]) -> list[str | Medium]:
        """`parts` as text and the media that this model takes one at a time."""
        return [item for part in parts for item in (part.stills() if isinstance(part, Footage) else [part])]

    def inputs(self, prompt: Prompt) -> dict[str, Any]:
        """The arguments of the model's own forward pass, for this prompt alone."""
        items = self.flatten(prompt.parts)
        images = [self.picture(item) for item in items if not isinstance(item, str)]
        if not images:
            ids = torch.tensor([self.encode(self.chat_text(prompt.system, "".join(map(str, items))))])
            return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        content = [{"type": "text", "text": item} if isinstance(item, str) else {"type": "image"} for item in items]
        text = self.chat_text(prompt.system, content)
        return dict(self.processor(text=[text], images=[images], add_special_tokens=False, return_tensors="pt"))

    def picture(self, medium: Medium) -> Image.Image:
        assert isinstance(medium, Photo | Frame)
        return medium.image() if isinstance(medium, Frame) else self.references.image(medium.location)

    def span(self, medium: Medium) -> Span:
        """One medium, preprocessed. Runs beside the model, in another thread."""
        raise TypeError(f"{type(self).__name__} takes no media one at a time")

    def embed(self, spans: Sequence[Span]) -> list[torch.Tensor]:
        """The decoder's input for each span."""
        return [self.model.get_input_embeddings()(span.ids.to(self.model.device)) for span in spans]

    def quicken(self, arithmetic: Arithmetic) -> None:
        """Use `arithmetic` in those parts that are known to bear it. Called last, once the adapters are loaded."""

    def _decoder_is_plain(self) -> bool:
        config = self.decoder.config
        if config.model_type not in _BATCHABLE:
            return False
        layers = getattr(config, "layer_types", None)
        windowed = set(layers) != {"full_attention"} if layers else getattr(config, "sliding_window", None)
        return not windowed and config.rope_parameters.get("rope_type", "default") in _FIXED_ROPE

    def _render(self, turns: Sequence[tuple[str, object]], reply_follows: bool = True) -> str:
        # Vision templates expect a list of parts, and text templates a string.
        messages = [
            {"role": role, "content": [{"type": "text", "text": said}] if self.media and type(said) is str else said}
            for role, said in turns
        ]
        return self.tokenizer.apply_chat_template(
            messages, chat_template=self._template, tokenize=False, add_generation_prompt=reply_follows
        )

    def _keeps_system_message(self) -> bool:
        try:
            return "(rules)" in self._render([("system", "(rules)"), ("user", "(question)")])
        except TemplateError:
            return False

    def _space_before_reply(self) -> str:
        """Some templates end in "Assistant:", and leave the space after it to the reply."""
        asked = self._render([("user", "(question)")])
        answered = self._render([("user", "(question)"), ("assistant", "(reply)")], reply_follows=False)
        between = answered.removeprefix(asked).partition("(reply)")[0]
        return between if between.isspace() else ""
