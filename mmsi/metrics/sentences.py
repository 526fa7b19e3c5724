"""Sentence embeddings from an ONNX model, which starts in a fraction of the time that torch takes."""

import json
import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmsi import checkpoints

SETTING = "metrics.sentence_model"
_GRAPHS = ("onnx/model.onnx", "model.onnx")
_POOLING = "1_Pooling/config.json"
_MOST_TOKENS = 256
_SENTENCES_REMEMBERED = 4_096  # Neighbouring samples share most of their turns.


class SentenceModel:
    """Building one downloads and loads the model, or raises `ModelError`."""

    def __init__(self, name: str) -> None:
        self.revision = checkpoints.revision(name, SETTING)
        folder = checkpoints.fetch(name, SETTING, self.revision, [*_GRAPHS, "tokenizer.json", _POOLING])
        self._embed = lru_cache(maxsize=_SENTENCES_REMEMBERED)(self._run)
        try:
            self._load(folder)
            self._run("It loads.")
        except Exception as error:  # Neither library has a base class for its errors.
            raise checkpoints.unloadable(name, SETTING, error) from error

    def __call__(self, sentences: Sequence[str]) -> NDArray[np.float32]:
        """A unit vector for each."""
        return np.stack([self._embed(sentence) for sentence in sentences])

    def states(self, text: str, offset: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """That of the token at a character's offset, and the mean of all."""
        tokens = self._tokenizer.encode(text)
        states = self._states(tokens)
        return states[tokens.char_to_token(offset) or 0], states.mean(axis=0)

    def _load(self, folder: Path) -> None:
        graph = next((folder / name for name in _GRAPHS if (folder / name).is_file()), None)
        if graph is None or not (folder / "tokenizer.json").is_file():
            raise FileNotFoundError(f"it needs tokenizer.json, and {' or '.join(_GRAPHS)}")
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The driver's cores are the pools' too, and a sentence is small work.
        self._session = onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).is_file() else {}
        self._first_token_only = bool(pooling.get("pooling_mode_cls_token"))

    def _states(self, tokens: Any) -> NDArray[np.float32]:
        given = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
        return self._session.run(None, {name: np.array([given[name]], dtype=np.int64) for name in self._inputs})[0][0]

    def _run(self, sentence: str) -> NDArray[np.float32]:
        states = self._states(self._tokenizer.encode(sentence))
        vector = states[0] if self._first_token_only else states.mean(axis=0)
        return vector / np.linalg.norm(vector)
