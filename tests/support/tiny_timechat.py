"""Questions for a small TimeChat, and small checkpoints in the published layouts, their keys written out."""

import numpy as np
from PIL import Image

from mmsi.chunking.chunk import Question
from mmsi.media import Frame
from mmsi.reasoning.prompts import PromptWriter
from mmsi.records import Clip, Cues
from mmsi.settings import loading

SIZES = {
    "vision": {"layers": 2, "width": 12, "heads": 2, "feed_forward": 20},
    "image_size": 28,
    "qformer": {"layers": 3, "width": 8, "heads": 2, "feed_forward": 16},
    "frame_queries": 3,
    "video_queries": 2,
    "time_vocabulary": 1030,
    "frame_positions": 6,
    "window": 3,
    "stride": 2,
    "lora": {"rank": 2, "alpha": 6},
}
LANGUAGE_WIDTH = 48


def settings(model, **values):
    named = {name.replace("__", "."): value for name, value in values.items()}
    return loading.load("portable", {"reasoning.model": str(model), "timechat.max_new_tokens": 6} | named)


def frame(seed, time):
    return Frame.from_image(Image.fromarray(np.random.default_rng(seed).integers(0, 256, (4, 6, 3), np.uint8)), time)


def question(frames=4, *, seed=0, start=0.0, query="a door opens", task="grounding"):
    clip = Clip(f"sample{seed}", "scene", task, "video.mp4", start, start + 2.5 * frames, query=query)
    return Question(clip, (), Cues(), tuple(frame(1000 * seed + n, start + 2.5 * n) for n in range(frames)))


def prompt(asked):
    return PromptWriter(loading.load("portable").reasoning)(asked, (), frozenset({"video"}))


def published():
    """The tensors of each file, by the option that names it."""
    import torch

    generator = torch.Generator().manual_seed(0)

    def filled(shapes):
        weights = {key: torch.randn(shape, generator=generator) * 0.4 for key, shape in shapes.items()}
        return {key: weight + 1 if _is_gain(key, weight) else weight for key, weight in weights.items()}

    frame_qformer = {
        "query_tokens": (1, 3, 8),
        "Qformer.bert.embeddings.word_embeddings.weight": (1030, 8),
        "Qformer.bert.embeddings.position_embeddings.weight": (512, 8),
        **_norm("Qformer.bert.embeddings.LayerNorm", 8),
    }
    for number in range(3):
        layer = f"Qformer.bert.encoder.layer.{number}"
        frame_qformer |= _attention(f"{layer}.attention", 8)
        frame_qformer |= _feed_forward(f"{layer}.intermediate", f"{layer}.output")
        frame_qformer |= _feed_forward(f"{layer}.intermediate_query", f"{layer}.output_query")
        frame_qformer |= _attention(f"{layer}.crossattention", 12) if number in (0, 2) else {}
    video = {
        "video_query_tokens": (1, 2, 8),
        "video_frame_position_embedding.weight": (6, 8),
        **_norm("video_Qformer.bert.embeddings.LayerNorm", 8),
        **_linear("llama_proj", LANGUAGE_WIDTH, 8),
    }
    lora = {}
    buffers = {f"{name}.bert.embeddings.position_ids": torch.arange(512)[None] for name in ("Qformer", "video_Qformer")}
    for number in range(2):
        layer = f"video_Qformer.bert.encoder.layer.{number}"
        video |= _attention(f"{layer}.attention", 8) | _attention(f"{layer}.crossattention", 8)
        video |= _feed_forward(f"{layer}.intermediate_query", f"{layer}.output_query")
        layer = f"llama_model.base_model.model.model.layers.{number}.self_attn"
        buffers[f"{layer}.rotary_emb.inv_freq"] = torch.ones(12)
        for name in ("q_proj", "k_proj", "v_proj", "o_proj"):
            lora[f"{layer}.{name}.lora_A.default.weight"] = (2, LANGUAGE_WIDTH)
            lora[f"{layer}.{name}.lora_B.default.weight"] = (LANGUAGE_WIDTH, 2)
    eva = {"cls_token": (1, 1, 12), "pos_embed": (1, 5, 12), **_norm("norm", 12), **_linear("head", 7, 12)}
    eva |= {"patch_embed.proj.weight": (12, 3, 14, 14), "patch_embed.proj.bias": (12,)}
    for block in ("blocks.0", "blocks.1", "blocks.2"):
        eva |= {f"{block}.attn.qkv.weight": (36, 12), f"{block}.attn.q_bias": (12,), f"{block}.attn.v_bias": (12,)}
        eva |= _norm(f"{block}.norm1", 12) | _norm(f"{block}.norm2", 12) | _linear(f"{block}.attn.proj", 12, 12)
        eva |= _linear(f"{block}.mlp.fc1", 20, 12) | _linear(f"{block}.mlp.fc2", 12, 20)
    return {
        "checkpoint": filled(frame_qformer | video | lora) | buffers,
        "video-llama": filled(video | {"video_frame_position_embedding.weight": (2, 8)}) | buffers,
        "instructblip": filled(frame_qformer | _norm("ln_vision", 12) | _linear("llm_proj", 64, 8)),
        "eva": filled(eva),
    }


def _is_gain(key, weight):
    return weight.ndim == 1 and key.endswith("weight")


def _linear(name, outputs, inputs):
    return {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}


def _norm(name, width):
    return {f"{name}.weight": (width,), f"{name}.bias": (width,)}


def _attention(name, source):
    shapes = _linear(f"{name}.self.query", 8, 8) | _linear(f"{name}.self.key", 8, source)
    shapes |= _linear(f"{name}.self.value", 8, source) | _linear(f"{name}.output.dense", 8, 8)
    return shapes | _norm(f"{name}.output.LayerNorm", 8)


def _feed_forward(first, second):
    return _linear(f"{first}.dense", 16, 8) | _linear(f"{second}.dense", 8, 16) | _norm(f"{second}.LayerNorm", 8)
