"""Whisper on OpenAI's own library, from one of its .pt files or from a Transformers checkpoint."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch
import whisper
from safetensors.torch import load_file
from whisper.audio import HOP_LENGTH
from whisper.model import LayerNorm, ModelDimensions, Whisper
from whisper.timing import find_alignment
from whisper.tokenizer import LANGUAGES, get_tokenizer

from mmsi import checkpoints
from mmsi.errors import Refusal
from mmsi.media import Waveform
from mmsi.settings.asr import AsrSettings
from operators import hardware
from operators.asr.checkpoint import SETTING, Form, fetch_whisper
from operators.asr.transcript import FEWEST_FRAMES, Piece, Transcript, check_language, segments_of
from operators.runtime import Runtime

_DIMENSIONS = {
    "n_mels": "num_mel_bins",
    "n_audio_ctx": "max_source_positions",
    "n_audio_state": "d_model",
    "n_audio_head": "encoder_attention_heads",
    "n_audio_layer": "encoder_layers",
    "n_vocab": "vocab_size",
    "n_text_ctx": "max_target_positions",
    "n_text_state": "d_model",
    "n_text_head": "decoder_attention_heads",
    "n_text_layer": "decoder_layers",
}
# From Transformers' weight names to OpenAI's, applied in order.
_RENAMED = (
    (r"^model\.", ""),
    (r"^encoder\.layer_norm", "encoder.ln_post"),
    (r"^decoder\.layer_norm", "decoder.ln"),
    (r"embed_positions\.weight", "positional_embedding"),
    ("embed_tokens", "token_embedding"),
    ("layers", "blocks"),
    ("self_attn", "attn"),
    ("encoder_attn", "cross_attn"),
    ("final_layer_norm", "mlp_ln"),
    ("_layer_norm", "_ln"),
    ("q_proj", "query"),
    ("k_proj", "key"),
    ("v_proj", "value"),
    ("out_proj", "out"),
    ("fc1", "mlp.0"),
    ("fc2", "mlp.2"),
)


def load(settings: AsrSettings, runtime: Runtime) -> "OpenAiWhisper":
    return OpenAiWhisper(*fetch_whisper(settings.model, runtime), settings)


class _EncodedOnce(Whisper):
    """The library's alignment calls the whole model. This one takes the encoder's output that decoding left."""

    def forward(self, encoded: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        return self.decoder(tokens, encoded)


class _Projected(torch.nn.Module):
    """A layer's keys or values of the sound. The library would compute them for language, words and times in turn."""

    def __init__(self, linear: torch.nn.Module) -> None:
        super().__init__()
        self.linear = linear
        self.ready: torch.Tensor | None = None

    def forward(self, encoded: torch.Tensor) -> torch.Tensor | None:
        return self.ready


class OpenAiWhisper:
    def __init__(self, path: Path, form: Form, settings: AsrSettings) -> None:
        if form == "ctranslate2":
            cause = "openai-whisper cannot read the CTranslate2 form; add `--set asr.backend=faster-whisper`"
            raise checkpoints.unloadable(settings.model, SETTING, cause)
        dtype = hardware.number_type(settings.dtype, on_gpu=torch.float16)
        if dtype == torch.bfloat16:
            raise Refusal("openai-whisper cannot compute in bfloat16. Set asr.dtype to auto, float32 or float16.")
        model = from_openai_file(path) if form == "openai" else from_transformers(path)
        for module in model.modules():
            # The library would cast the weights anew at every step. Its layer norms always work in float32.
            if not isinstance(module, LayerNorm) and not any(module.children()):
                module.to(dtype)
        self._projections: list[_Projected] = []
        for attention in (block.cross_attn for block in model.decoder.blocks):
            attention.key, attention.value = _Projected(attention.key), _Projected(attention.value)
            self._projections += attention.key, attention.value
        self._model, self._dtype = model.to(hardware.device()).eval(), dtype
        known = list(LANGUAGES)[: model.num_languages] if model.is_multilingual else ["en"]
        check_language(settings.language, known, settings.model)
        language = settings.language if model.is_multilingual else "en"
        self._options = whisper.DecodingOptions(language=language, temperature=0.0, fp16=dtype == torch.float16)
        self.details: Mapping[str, object] = {
            "backend": "openai-whisper",
            "device": self._model.device.type,
            "dtype": str(dtype).removeprefix("torch."),
        }

    @torch.no_grad()
    def __call__(self, waveforms: Sequence[Waveform], language: str | None = None) -> list[Transcript]:
        # One spectrogram at a time: the library floors each call's values relative to their common maximum.
        mels = [
            whisper.log_mel_spectrogram(whisper.pad_or_trim(waveform), self._model.dims.n_mels, 0, self._model.device)
            for waveform in waveforms
        ]
        options = replace(self._options, language=language or self._options.language)
        encoded = self._model.embed_audio(torch.stack(mels).to(self._dtype))
        projected = [each.linear(encoded) for each in self._projections]
        with self._attending_to(projected):
            results = whisper.decode(self._model, encoded, options)
        transcripts = []
        for number, (result, waveform) in enumerate(zip(results, waveforms, strict=True)):
            with self._attending_to([each[number, None] for each in projected]):
                transcripts.append(self._timed(result, len(waveform)))
        return transcripts

    @contextmanager
    def _attending_to(self, projected: Sequence[torch.Tensor]) -> Iterator[None]:
        for projection, ready in zip(self._projections, projected, strict=True):
            projection.ready = ready
        try:
            yield
        finally:
            for projection in self._projections:
                projection.ready = None

    def _timed(self, result: whisper.DecodingResult, samples: int) -> Transcript:
        model = self._model
        speller = get_tokenizer(
            model.is_multilingual, num_languages=model.num_languages, language=result.language, task="transcribe"
        )
        text = [token for token in result.tokens if token < speller.eot]
        frames = max(FEWEST_FRAMES, samples // HOP_LENGTH)
        timings = find_alignment(model, speller, text, result.audio_features, frames)
        pieces = [
            Piece(each.word, len(each.tokens), float(each.start), float(each.end), float(each.probability))
            for each in timings
        ]
        segments = segments_of(result.tokens, speller.eot, pieces)
        return Transcript(result.language, segments, result.language_probs or {}, result.no_speech_prob)


def from_openai_file(file: Path) -> Whisper:
    saved = torch.load(file, map_location="cpu", weights_only=True)
    model = _EncodedOnce(ModelDimensions(**saved["dims"]))
    model.load_state_dict(saved["model_state_dict"])
    # The file does not say which attention heads follow time. The library knows them for its own file names.
    if heads := whisper._ALIGNMENT_HEADS.get(file.stem):
        model.set_alignment_heads(heads)
    return model


def from_transformers(folder: Path) -> Whisper:
    config = json.loads((folder / "config.json").read_text())
    model = _EncodedOnce(ModelDimensions(**{ours: config[theirs] for ours, theirs in _DIMENSIONS.items()}))
    files = sorted(folder.glob("model-*.safetensors")) or [folder / "model.safetensors"]
    weights = {name: weight for file in files for name, weight in load_file(file).items()}
    weights.pop("proj_out.weight", None)  # A copy of the token embedding.
    model.load_state_dict({_openai_name(name): weight for name, weight in weights.items()})
    generation = folder / "generation_config.json"
    if generation.is_file() and (heads := json.loads(generation.read_text()).get("alignment_heads")):
        chosen = torch.zeros(model.dims.n_text_layer, model.dims.n_text_head, dtype=torch.bool)
        chosen[tuple(torch.tensor(heads).T)] = True
        model.register_buffer("alignment_heads", chosen.to_sparse(), persistent=False)
    return model


def _openai_name(name: str) -> str:
    for pattern, replacement in _RENAMED:
        name = re.sub(pattern, replacement, name)
    return name
