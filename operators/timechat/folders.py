"""A TimeChat's folder, and an adapter's.

model                                       adapter
config.json                                 timechat.json
connector.safetensors                       connector.safetensors
lora/  (a peft adapter, if it is tuned)     adapter_config.json, adapter_model.safetensors
vision.safetensors, language_model/, bert_tokenizer/
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from peft import LoraConfig
from safetensors.torch import load_file, save_file

from operators.timechat.config import Lora, TimeChatConfig
from operators.timechat.connector import Connector
from operators.timechat.model import image_encoder
from operators.timechat.released import LORA_TARGETS
from operators.timechat.weights import place

CONFIG, ADAPTER_CONFIG = "config.json", "timechat.json"
CONNECTOR, VISION = "connector.safetensors", "vision.safetensors"
LANGUAGE, BERT, LORA = "language_model", "bert_tokenizer", "lora"
LORA_WEIGHTS = "adapter_model.safetensors"
ADAPTER_FILES = (ADAPTER_CONFIG, CONNECTOR, "adapter_config.json", LORA_WEIGHTS)

transformers.logging.disable_progress_bar()


@dataclass(frozen=True, slots=True, eq=False)
class FrozenParts:
    """The parts that training leaves alone."""

    vision: Any
    language: Any
    tokenizer: Any
    bert_tokenizer: Any

    @classmethod
    def load(cls, folder: Path, dtype: torch.dtype, device: torch.device) -> Self:
        needed = (CONFIG, CONNECTOR, VISION, LANGUAGE, BERT)
        if absent := [name for name in needed if not (folder / name).exists()]:
            raise ValueError(f"it has no {', '.join(absent)}. docs/temporal.md says how to assemble the folder")
        with torch.device("meta"):
            vision = image_encoder(TimeChatConfig.read(folder / CONFIG))
        place(vision, load_file(folder / VISION), assign=True)
        language = language_model(folder / LANGUAGE, dtype, device)
        return cls(vision.to(device, dtype), language, tokenizer_in(folder / LANGUAGE), tokenizer_in(folder / BERT))

    def save(self, folder: Path) -> None:
        save_weights(self.vision, folder / VISION)
        self.language.save_pretrained(folder / LANGUAGE)
        self.tokenizer.save_pretrained(folder / LANGUAGE)
        self.bert_tokenizer.save_pretrained(folder / BERT)


@dataclass(frozen=True, slots=True)
class TrainedParts:
    """Where the trained parts are: a model's own, or an adapter's, which take their place."""

    config: TimeChatConfig
    folder: Path
    lora: Path | None

    @classmethod
    def of_model(cls, folder: Path) -> Self:
        return cls(TimeChatConfig.read(folder / CONFIG), folder, folder / LORA if (folder / LORA).is_dir() else None)

    @classmethod
    def of_adapter(cls, folder: Path) -> Self:
        if absent := [name for name in ADAPTER_FILES if not (folder / name).is_file()]:
            raise ValueError(f"it has no {' or '.join(absent)}, so `mmsi train` did not make it from a TimeChat")
        return cls(TimeChatConfig.read(folder / ADAPTER_CONFIG), folder, folder)

    def connector(self, config: TimeChatConfig, frozen: FrozenParts) -> Connector:
        """In float32, arranged as `config` says."""
        seen = frozen.vision.config
        if (config.vision.width, config.image_size) != (seen.hidden_size, seen.image_size):
            raise ValueError("it was trained on a TimeChat with another image encoder")
        connector = Connector(config, frozen.language.config.hidden_size)
        connector.load(load_file(self.folder / CONNECTOR))
        return connector.to(frozen.language.device)


def language_model(folder: Path, dtype: torch.dtype | str, device: torch.device) -> Any:
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=dtype, device_map=device, output_loading_info=True, trust_remote_code=False
    )
    # Transformers would fill these with random numbers and carry on.
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"the language model lacks {len(missing)} weights, such as {missing[0]}")
    # LLaMA-2's own asks for sampling at 0.6, and the settings alone decide that here.
    model.generation_config = transformers.GenerationConfig()
    return model.requires_grad_(False).eval()


def tokenizer_in(folder: Path) -> Any:
    # Without its files, Transformers would build a tokenizer that knows no word.
    if not any((folder / name).is_file() for name in ("tokenizer.json", "tokenizer.model", "vocab.txt")):
        raise ValueError(f"{folder.name} holds no tokenizer")
    return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def lora_config(lora: Lora, dropout: float = 0.0) -> Any:
    return LoraConfig(r=lora.rank, lora_alpha=lora.alpha, lora_dropout=dropout, target_modules=list(LORA_TARGETS))


def save_lora(weights: Mapping[str, torch.Tensor], lora: Lora, folder: Path) -> None:
    lora_config(lora).save_pretrained(str(folder))
    save_file({name: weight.clone() for name, weight in weights.items()}, folder / LORA_WEIGHTS)


def save_weights(module: torch.nn.Module, file: Path) -> None:
    save_file({name: weight.contiguous() for name, weight in module.state_dict().items()}, file)
