"""A Qwen2.5-Omni adapter under the full model's names. vLLM takes one under any others, and then leaves it unused."""

import json
import re
from pathlib import Path

from safetensors.torch import save

from operators.reasoning.adapters import SPEECH_OUTPUT, read_lora, some_of

_WEIGHT = re.compile(
    r"(?:base_model\.model\.)?(?:thinker\.)?(?:model\.)+(?:language_model\.)?"
    r"(?P<rest>layers\.\d+\.\w+\.(?P<layer>\w+_proj)\.lora_[AB]\.weight)"
)
_NOT_APPLIED = ("use_dora", "lora_bias", "rank_pattern", "alpha_pattern", "modules_to_save")
_LAYER_CHOICES = ("exclude_modules", "layers_to_transform", "layers_pattern")


def for_vllm(folder: Path) -> dict[str, bytes]:
    """The files, by name. Raises ValueError for an adapter that vLLM would apply only in part."""
    config, weights = read_lora(folder)
    if used := [option for option in _NOT_APPLIED if config.get(option)]:
        raise ValueError(f"vLLM does not apply its {used[0]}")
    found = {key: _WEIGHT.fullmatch(key) for key in weights if not SPEECH_OUTPUT.match(key)}
    matches = {key: match for key, match in found.items() if match}
    if not matches or len(matches) < len(found):
        others = some_of([key for key in weights if key not in matches])
        raise ValueError(f"it has weights outside the language model's layers: {others}")
    renamed = {f"base_model.model.thinker.model.{match['rest']}": weights[key] for key, match in matches.items()}
    config |= dict.fromkeys(_LAYER_CHOICES) | {"target_modules": sorted({each["layer"] for each in matches.values()})}
    return {
        "adapter_model.safetensors": save({key: each.contiguous() for key, each in renamed.items()}, {"format": "pt"}),
        "adapter_config.json": json.dumps(config, indent=2).encode(),
    }
