"""Whisper on CTranslate2, with faster-whisper's features and tokenizer."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import ctranslate2
import numpy as np
import tokenizers
from faster_whisper.feature_extractor import FeatureExtractor
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_suppressed_tokens
from numpy.typing import NDArray

from mmsi import checkpoints
from mmsi.media import Waveform
from mmsi.settings.asr import AsrSettings
from operators import gpus
from operators.asr.checkpoint import SETTING, Form, fetch_whisper
from operators.asr.transcript import FEWEST_FRAMES, Piece, Transcript, check_language, segments_of
from operators.runtime import Runtime

_SECONDS_PER_POSITION = 0.02  # Of the encoder's output.


def load(settings: AsrSettings, runtime: Runtime) -> "FasterWhisper":
    return FasterWhisper(*fetch_whisper(settings.model, runtime), settings, runtime)


class FasterWhisper:
    def __init__(self, path: Path, form: Form, settings: AsrSettings, runtime: Runtime) -> None:
        if form == "openai":
            cause = "faster-whisper cannot read a .pt file; add `--set asr.backend=openai-whisper`"
            raise checkpoints.unloadable(settings.model, SETTING, cause)
        folder = path if form == "ctranslate2" else converted(path, settings.model)
        device = gpus.ctranslate2_device(ctranslate2.get_cuda_device_count(), required=bool(runtime.gpus))
        self._model = ctranslate2.models.Whisper(
            str(folder), device, compute_type=_compute_type(settings.dtype, device), intra_threads=runtime.threads
        )
        self._vocabulary = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._features = FeatureExtractor(feature_size=self._model.n_mels)
        check_language(settings.language, self._languages(), settings.model)
        self._language = settings.language if self._model.is_multilingual else "en"
        self._suppressed = get_suppressed_tokens(self._tokenizer("en"), [-1])
        self.details: Mapping[str, object] = {
            "backend": "faster-whisper",
            "device": device,
            "dtype": self._model.compute_type,
        }

    def __call__(self, waveforms: Sequence[Waveform], language: str | None = None) -> list[Transcript]:
        encoded = self._model.encode(_storage(np.stack([self._mel(waveform) for waveform in waveforms])))
        if (language := language or self._language) is None:
            ranked = self._model.detect_language(encoded)
            languages = [{token.strip("<|>"): probability for token, probability in each} for each in ranked]
        else:
            languages = [{language: 1.0}] * len(waveforms)
        spellers = [self._tokenizer(max(each, key=each.__getitem__)) for each in languages]
        results = self._model.generate(
            encoded,
            [speller.sot_sequence for speller in spellers],
            beam_size=1,
            suppress_tokens=self._suppressed,
            return_no_speech_prob=True,
        )
        states = np.asarray(encoded.to(ctranslate2.DataType.float32).to_device(ctranslate2.Device.cpu))
        transcripts = []
        for waveform, speller, result, state, detected in zip(
            waveforms, spellers, results, states, languages, strict=True
        ):
            tokens = result.sequences_ids[0]
            text = [token for token in tokens if token < speller.eot]
            pieces = self._align(text, speller, state, len(waveform)) if text else []
            segments = segments_of(tokens, speller.eot, pieces)
            transcripts.append(Transcript(speller.language_code, segments, detected, result.no_speech_prob))
        return transcripts

    def _align(self, text: list[int], speller: Tokenizer, state: NDArray[np.float32], samples: int) -> list[Piece]:
        # One window at a time, since a batch shares one language here. This is a single pass over all its tokens.
        frames = max(FEWEST_FRAMES, samples // self._features.hop_length)
        (result,) = self._model.align(_storage(state[None]), speller.sot_sequence, [text], frames)
        token_at, position_at = np.array(result.alignments).T
        first_steps = np.searchsorted(token_at, np.arange(len(text) + 1)).clip(max=len(token_at) - 1)
        starts = position_at[first_steps] * _SECONDS_PER_POSITION
        pieces, done = [], 0
        for word, own in zip(*speller.split_to_word_tokens(text), strict=True):
            probability = float(np.mean(result.text_token_probs[done : done + len(own)]))
            pieces.append(Piece(word, len(own), float(starts[done]), float(starts[done + len(own)]), probability))
            done += len(own)
        return pieces

    def _mel(self, waveform: Waveform) -> NDArray[np.float32]:
        # Whisper was trained on sound padded with silence, which is not the same as features padded with zeros.
        padded = np.pad(waveform, (0, self._features.n_samples - len(waveform)))
        return self._features(padded, padding=0)

    def _tokenizer(self, language: str) -> Tokenizer:
        return Tokenizer(self._vocabulary, self._model.is_multilingual, task="transcribe", language=language)

    def _languages(self) -> list[str]:
        if not self._model.is_multilingual:
            return ["en"]
        first = self._tokenizer("en").sot + 1
        return [str(self._vocabulary.id_to_token(first + at)).strip("<|>") for at in range(self._model.num_languages)]


def converted(folder: Path, name: str) -> Path:
    """The CTranslate2 form of a Transformers checkpoint, made on first use. Weights are quantised as they load."""

    def convert(target: Path) -> None:
        from ctranslate2.converters import TransformersConverter
        from transformers import AutoTokenizer
        from transformers.utils import logging

        logging.disable_progress_bar()
        TransformersConverter(str(folder)).convert(str(target), force=True)
        AutoTokenizer.from_pretrained(folder).backend_tokenizer.save(str(target / "tokenizer.json"))

    # A hub snapshot's path holds its commit.
    content = str(folder) if checkpoints.on_hub(name) else checkpoints.revision(str(folder), SETTING)
    key = hashlib.sha256(f"{content}@{ctranslate2.__version__}".encode()).hexdigest()[:32]
    return checkpoints.cached(f"ctranslate2/{key}", convert)


def _compute_type(dtype: str, device: str) -> str:
    if dtype != "auto":
        return dtype
    best = "float16" if device == "cuda" else "int8"
    return best if best in ctranslate2.get_supported_compute_types(device) else "float32"


def _storage(array: NDArray[np.float32]) -> ctranslate2.StorageView:
    return ctranslate2.StorageView.from_array(np.ascontiguousarray(array, dtype=np.float32))
