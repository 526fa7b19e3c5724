"""LoRA adapters that take turns on one copy of a base model."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

ADAPTER_FILES = ("adapter_config.json", "adapter_model.*")

_WEIGHT = re.compile(
    r"(?:base_model\.model\.)?(?P<module>.+)\.(?P<part>lora_(?:embedding_)?[AB](?:\.weight)?|lora_magnitude_vector)"
)
SPEECH_OUTPUT = re.compile(r"(?:base_model\.model\.)?(?:talker|token2wav)\.")
_LEAVES_BASE_ALONE = (True, False, "gaussian", "eva", "orthogonal")


class Adapters:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._modules = {name for name, _ in model.named_modules()}
        self._peft: Any = None
        self._slots: dict[str, str] = {}
        self._active: str | None = None

    def load(self, name: str, folder: Path) -> None:
        """Raises ValueError for an adapter of which any weight would go unused."""
        from peft import LoraConfig, PeftModel, set_peft_model_state_dict

        weights = self._placed(read_lora(folder)[1])
        config = LoraConfig.from_pretrained(str(folder))
        # The weights say best where they belong: the stored targets may name an older layout, or the towers too.
        config.target_modules = "|".join(sorted({re.escape(module) for module, _ in weights}))
        config.exclude_modules = config.layers_to_transform = config.layers_pattern = config.task_type = None
        config.base_model_name_or_path = None
        for pattern in ("rank_pattern", "alpha_pattern"):
            setattr(config, pattern, {self._find(key) or key: value for key, value in getattr(config, pattern).items()})
        config.inference_mode, config.init_lora_weights = True, True

        slot = f"adapter{len(self._slots)}"
        if self._peft is None:
            self._peft = PeftModel(self._model, config, slot, autocast_adapter_dtype=False)
        else:
            self._peft.add_adapter(slot, config, autocast_adapter_dtype=False)
        named = {f"base_model.model.{module}.{part}": weight for (module, part), weight in weights.items()}
        outcome = set_peft_model_state_dict(self._peft, named, slot)
        if left_over := [*outcome.unexpected_keys, *(key for key in outcome.missing_keys if f".{slot}." in key)]:
            raise ValueError(f"its weights do not pair up with the model's: {some_of(left_over)}")
        self._peft.eval()
        self._slots[name] = slot
        self._switch(self._active)

    def resume(self, name: str) -> tuple[Any, str]:
        """The peft model, with this adapter active and open to further training, and its name there."""
        self.use(name)
        self._peft.set_adapter(self._slots[name], inference_mode=False)
        return self._peft, self._slots[name]

    def use(self, name: str | None) -> None:
        """Make one adapter the active one, or none."""
        if name != self._active:
            self._switch(name)

    def _switch(self, name: str | None) -> None:
        if name is None:
            self._peft.base_model.disable_adapter_layers()
        else:
            self._peft.base_model.enable_adapter_layers()
            self._peft.set_adapter(self._slots[name], inference_mode=True)
        self._active = name

    def _placed(self, weights: Mapping[str, torch.Tensor]) -> dict[tuple[str, str], torch.Tensor]:
        placed, unmatched = {}, []
        for key, weight in weights.items():
            match = _WEIGHT.fullmatch(key)
            if match and (module := self._find(match["module"])):
                placed[module, match["part"]] = weight
            elif not SPEECH_OUTPUT.match(key):
                unmatched.append(key)
        if unmatched or not placed:
            count = f"{len(unmatched or weights)} of its {len(weights)}"
            raise ValueError(
                f"{count} weights match no LoRA layer of this model: {some_of(unmatched or list(weights))}"
            )
        if not any(weight.any() for (_, part), weight in placed.items() if "B" in part and "embedding" not in part):
            raise ValueError("its lora_B weights are all zero, so it is untrained and would change nothing")
        return placed

    def _find(self, stored: str) -> str | None:
        """The module's name here, from its name in the full Omni model or in an older layout of Transformers."""
        name = stored.removeprefix("thinker.")
        layouts = (name, f"model.{name}", re.sub(r"^model\.", "model.language_model.", name))
        return next((layout for layout in layouts if layout in self._modules), None)


def read_lora(folder: Path) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """Its configuration and its weights."""
    if not (folder / "adapter_config.json").is_file():
        raise ValueError("it has no adapter_config.json, so it is not a peft adapter's folder")
    stored = json.loads((folder / "adapter_config.json").read_text())
    if stored.get("peft_type") != "LORA" or stored.get("init_lora_weights", True) not in _LEAVES_BASE_ALONE:
        raise ValueError("it is not a plain LoRA adapter. Convert it to one, or merge it into the model")
    return stored, _read_weights(folder)


def _read_weights(folder: Path) -> dict[str, torch.Tensor]:
    if (folder / "adapter_model.safetensors").is_file():
        return load_file(folder / "adapter_model.safetensors")
    if (folder / "adapter_model.bin").is_file():
        return torch.load(folder / "adapter_model.bin", map_location="cpu", weights_only=True)
    raise ValueError("it has no adapter_model.safetensors")


def some_of(names: list[str]) -> str:
    return ", ".join(sorted(names)[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
