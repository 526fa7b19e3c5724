"""The video's tokens by the paper's arithmetic, straight from the published keys and without Transformers."""

import torch
from torch.nn import functional


def video_tokens(weights, video, window, stride):
    patches = _norm(weights, "ln_vision", _eva(weights, video.pixels), 1e-5)
    frames = _frame_qformer(weights, patches, video.time_ids, video.time_mask)
    frames = frames + weights["video_frame_position_embedding.weight"][: len(frames), None]
    windows = [frames[start : start + window].flatten(0, 1)[None] for start in range(0, len(frames), stride)]
    return _linear(weights, "llama_proj", torch.cat([_video_qformer(weights, each)[0] for each in windows]))


def _eva(weights, pixels):
    mean, spread = torch.tensor([[0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]])
    images = ((pixels / 255 - mean) / spread).permute(0, 3, 1, 2)
    x = functional.conv2d(images, weights["patch_embed.proj.weight"], weights["patch_embed.proj.bias"], 14)
    x = torch.cat([weights["cls_token"].expand(len(x), -1, -1), x.flatten(2).mT], 1) + weights["pos_embed"]
    for block in ("blocks.0", "blocks.1"):
        q, k, v = (_norm(weights, f"{block}.norm1", x, 1e-6) @ weights[f"{block}.attn.qkv.weight"].T).chunk(3, -1)
        mixed = _attend(q + weights[f"{block}.attn.q_bias"], k, v + weights[f"{block}.attn.v_bias"])
        x = x + _linear(weights, f"{block}.attn.proj", mixed)
        inner = _linear(weights, f"{block}.mlp.fc1", _norm(weights, f"{block}.norm2", x, 1e-6))
        x = x + _linear(weights, f"{block}.mlp.fc2", functional.gelu(inner))
    return x


def _frame_qformer(weights, patches, ids, mask):
    queries = weights["query_tokens"].expand(len(ids), -1, -1)
    text = weights["Qformer.bert.embeddings.word_embeddings.weight"][ids]
    text = text + weights["Qformer.bert.embeddings.position_embeddings.weight"][: ids.shape[1]]
    x = _norm(weights, "Qformer.bert.embeddings.LayerNorm", torch.cat([queries, text], 1))
    seen = functional.pad(mask, (queries.shape[1], 0), value=1).bool()[:, None, None]
    for number in range(3):
        layer = f"Qformer.bert.encoder.layer.{number}"
        queries, text = _attention(weights, f"{layer}.attention", x, x, seen).tensor_split([queries.shape[1]], 1)
        if number % 2 == 0:
            queries = _attention(weights, f"{layer}.crossattention", queries, patches)
        x = torch.cat([_feed_forward(weights, layer, "_query", queries), _feed_forward(weights, layer, "", text)], 1)
    return x


def _video_qformer(weights, window):
    x = _norm(weights, "video_Qformer.bert.embeddings.LayerNorm", weights["video_query_tokens"])
    for layer in ("video_Qformer.bert.encoder.layer.0", "video_Qformer.bert.encoder.layer.1"):
        x = _attention(weights, f"{layer}.attention", x, x)
        x = _feed_forward(weights, layer, "_query", _attention(weights, f"{layer}.crossattention", x, window))
    return x


def _attention(weights, name, x, source, seen=None):
    keys, values = (_linear(weights, f"{name}.self.{part}", source) for part in ("key", "value"))
    mixed = _attend(_linear(weights, f"{name}.self.query", x), keys, values, seen)
    return _norm(weights, f"{name}.output.LayerNorm", x + _linear(weights, f"{name}.output.dense", mixed))


def _feed_forward(weights, layer, kind, x):
    inner = functional.gelu(_linear(weights, f"{layer}.intermediate{kind}.dense", x))
    return _norm(weights, f"{layer}.output{kind}.LayerNorm", x + _linear(weights, f"{layer}.output{kind}.dense", inner))


def _attend(queries, keys, values, seen=None):
    heads = (each.unflatten(-1, (2, -1)).transpose(1, 2) for each in (queries, keys, values))
    return functional.scaled_dot_product_attention(*heads, seen).transpose(1, 2).flatten(2)


def _linear(weights, name, x):
    return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])


def _norm(weights, name, x, eps=1e-12):
    return functional.layer_norm(x, x.shape[-1:], weights[f"{name}.weight"], weights[f"{name}.bias"], eps)
