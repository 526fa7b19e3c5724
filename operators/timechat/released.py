"""The key layouts of the published checkpoints. A key that is neither mapped nor listed as unused is an error."""

import pickle
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from operators.timechat.config import TimeChatConfig
from operators.timechat.connector import Connector, resized
from operators.timechat.weights import check

Weights = dict[str, torch.Tensor]
Renaming = Sequence[tuple[str, str]]  # From the names here to the published ones.

LORA_TARGETS = ("q_proj", "k_proj", "v_proj", "o_proj")

_CONNECTOR: Renaming = (
    ("^frame_queries", "query_tokens"),
    ("^video_queries", "video_query_tokens"),
    ("^frame_qformer", "Qformer.bert"),
    ("^video_qformer.layernorm", "video_qformer.embeddings.layernorm"),
    ("^video_qformer", "video_Qformer.bert"),
    ("embeddings.layernorm", "embeddings.LayerNorm"),
    ("attention.attention", "attention.self"),
    ("^frame_positions", "video_frame_position_embedding"),
    ("^projection", "llama_proj"),
)
_EVA: Renaming = (
    ("^embeddings.class_embedding", "cls_token"),
    ("^embeddings.position_embedding", "pos_embed"),
    ("^embeddings.patch_embedding", "patch_embed.proj"),
    ("^encoder.layers", "blocks"),
    ("layer_norm", "norm"),
    ("self_attn.projection", "attn.proj"),
    ("self_attn", "attn"),
)
_POSITIONS = "video_frame_position_embedding.weight"
_FRAME_PARTS = ("query_tokens", "Qformer.")
_COMPUTED = r".*\.(embeddings\.position_ids|rotary_emb\.inv_freq)"  # Buffers, which follow from the sizes.


def read(file: Path) -> Weights:
    """The tensors of a checkpoint, which are under `model` in all but EVA's."""
    try:
        stored = torch.load(file, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, EOFError, RuntimeError, LookupError) as error:
        raise ValueError("it is no whole PyTorch checkpoint of tensors and plain values alone") from error
    weights = stored.get("model", stored) if isinstance(stored, dict) else None
    if not isinstance(weights, dict) or not all(isinstance(value, torch.Tensor) for value in weights.values()):
        raise ValueError("it holds no tensors by name, at the top or under `model`")
    return _without(weights, _COMPUTED)


def from_timechat(stored: Weights, connector: Connector, language: Any) -> tuple[Weights, Weights]:
    """The connector's weights, and the LoRA weights under peft's names."""
    names, rank = _published(connector, _CONNECTOR), connector.config.lora.rank
    lora = {}
    for name, layer in language.named_modules():
        if name.endswith(LORA_TARGETS):
            lora[f"llama_model.base_model.model.{name}.lora_A.default.weight"] = (rank, layer.in_features)
            lora[f"llama_model.base_model.model.{name}.lora_B.default.weight"] = (layer.out_features, rank)
    stored = resized(stored, _POSITIONS, connector.config.frame_positions)
    check(stored, _shapes(connector, names) | lora)
    tuned = {key.removeprefix("llama_model.").replace(".default.", "."): stored[key] for key in lora}
    return {name: stored[key] for key, name in names.items()}, tuned


def from_video_llama(stored: Weights, connector: Connector) -> Weights:
    """All of the connector but the frame Q-Former."""
    names = {key: name for key, name in _published(connector, _CONNECTOR).items() if not key.startswith(_FRAME_PARTS)}
    # It keeps BLIP-2's frozen frame queries, where TimeChat starts from InstructBLIP's.
    stored = resized(_without(stored, "query_tokens"), _POSITIONS, connector.config.frame_positions)
    check(stored, _shapes(connector, names))
    return {name: stored[key] for key, name in names.items()}


def from_instructblip(stored: Weights, connector: Connector) -> tuple[Weights, Weights]:
    """The image encoder's last LayerNorm, and the untuned frame Q-Former."""
    names = {key: name for key, name in _published(connector, _CONNECTOR).items() if key.startswith(_FRAME_PARTS)}
    norm = {f"ln_vision.{part}": (connector.config.vision.width,) for part in ("weight", "bias")}
    stored = _without(stored, r"llm_proj\.(weight|bias)")  # The projection for a different language model.
    check(stored, _shapes(connector, names) | norm)
    last = {key.replace("ln_vision", "post_layernorm"): stored[key] for key in norm}
    return last, {name: stored[key] for key, name in names.items()}


def from_eva(stored: Weights, vision: Any, config: TimeChatConfig) -> Weights:
    """All of the image encoder but its last LayerNorm."""
    names = {key: name for key, name in _published(vision, _EVA).items() if not name.startswith("post_layernorm")}
    wanted = _shapes(vision, names)
    # EVA keeps the biases of queries and values apart, and has none for keys.
    joined = [key for key in names if key.endswith("qkv.bias")]
    for key in joined:
        del wanted[key]
        wanted |= {key.replace("qkv.", f"{part}_"): (config.vision.width,) for part in "qv"}
    # TimeChat stops one block short of EVA's last, and so of its head.
    stored = _without(stored, rf"(blocks\.{config.vision.layers}|norm|fc_norm|head)\..*")
    check(stored, wanted)
    for key in joined:
        query, value = (stored[key.replace("qkv.", f"{part}_")] for part in "qv")
        stored[key] = torch.cat([query, torch.zeros_like(query), value])
    return {name: stored[key] for key, name in names.items()}


def _published(module: Any, renaming: Renaming) -> dict[str, str]:
    """The name of each of a module's weights, by its published key."""
    names = {}
    for name in module.state_dict():
        key = name
        for pattern, replacement in renaming:
            key = re.sub(pattern, replacement, key)
        names[key] = name
    return names


def _shapes(module: Any, names: Mapping[str, str]) -> dict[str, tuple[int, ...]]:
    own = module.state_dict()
    return {key: tuple(own[name].shape) for key, name in names.items()}


def _without(stored: Weights, pattern: str) -> Weights:
    return {key: weight for key, weight in stored.items() if not re.fullmatch(pattern, key)}
