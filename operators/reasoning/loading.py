"""From settings to a model in memory, with its adapters."""

import json
import pkgutil
from pathlib import Path
from typing import Any

import torch
import transformers

from mmsi.reasoning.conversation import Backend
from mmsi.settings import Settings
from mmsi.settings.reasoning import ReasoningSettings
from operators import hardware
from operators.reasoning.adapters import ADAPTER_FILES, Adapters
from operators.reasoning.chat_model import ChatModel
from operators.reasoning.in_process import InProcess
from operators.reasoning.qwen_omni import QwenOmni
from operators.reasoning.references import StoredReferences
from operators.reasoning.smolvlm import SmolVlm
from operators.runtime import Runtime, loading

_OWN_BACKENDS = {"timechat": "operators.timechat.backend:load"}  # By model type: what Transformers cannot build.


def load_backend(settings: Settings, runtime: Runtime) -> Backend:
    name = settings.reasoning.model
    with loading(name, "reasoning.model"):
        own = _OWN_BACKENDS.get(_model_type(runtime.fetch(name, "reasoning.model")))
    return pkgutil.resolve_name(own)(settings, runtime) if own else load_model(settings.reasoning, runtime)


def load_model(settings: ReasoningSettings, runtime: Runtime, named_by: str = "reasoning.model") -> InProcess:
    dtype = hardware.number_type(settings.dtype, on_gpu=torch.bfloat16)
    with loading(settings.model, named_by):
        chat = load_chat_model(runtime.fetch(settings.model, named_by), dtype)
    adapters = Adapters(chat.model)
    files = settings.checkpoints()
    for name, setting in {name: key for key, name in files.items() if key.startswith("reasoning.adapter")}.items():
        with loading(name, setting):
            adapters.load(name, runtime.fetch(name, setting, ADAPTER_FILES))
    if arithmetic := hardware.quick_arithmetic(settings.dtype):
        chat.quicken(arithmetic)
    return InProcess(chat, adapters, settings, runtime)


def load_chat_model(folder: Path, dtype: torch.dtype) -> ChatModel:
    family, architecture, processor = _family(_model_type(folder))
    transformers.logging.disable_progress_bar()
    # It would warn at length about the talker, which is not loaded. What matters is checked below.
    transformers.logging.set_verbosity_error()
    model, report = architecture.from_pretrained(
        folder, dtype=dtype, device_map=hardware.device(), output_loading_info=True, trust_remote_code=False
    )
    # Transformers would fill these with random numbers and carry on.
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"it lacks {len(missing)} of the model's weights, such as {missing[0]}")
    return family(model, processor.from_pretrained(folder, trust_remote_code=False), StoredReferences())


def _model_type(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        hint = ". An adapter goes in `--adapter`" if (folder / "adapter_config.json").is_file() else ""
        raise ValueError(f"it has no config.json{hint}")
    return json.loads((folder / "config.json").read_text()).get("model_type", "")


def _family(model_type: str) -> tuple[type[ChatModel], Any, Any]:
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    if model_type.startswith("qwen2_5_omni"):
        return QwenOmni, transformers.Qwen2_5OmniThinkerForConditionalGeneration, transformers.Qwen2_5OmniProcessor
    if model_type in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        family = SmolVlm if model_type in ("smolvlm", "idefics3") else ChatModel
        return family, transformers.AutoModelForImageTextToText, transformers.AutoProcessor
    return ChatModel, transformers.AutoModelForCausalLM, transformers.AutoTokenizer
