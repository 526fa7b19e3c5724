"""A TimeChat's folder, from the published parts or with random weights."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from mmsi import checkpoints, storage
from mmsi.errors import Refusal
from operators.timechat import folders, released, small
from operators.timechat.config import TimeChatConfig
from operators.timechat.connector import Connector
from operators.timechat.model import image_encoder

_TOKENIZER_FILES = ("config.json", "tokenizer*.json", "vocab.txt")


@dataclass(frozen=True, slots=True)
class Parts:
    """Each is a hub name, a path or a URI. With `video_llama` in place of `checkpoint`, the model is not yet tuned."""

    eva: str
    instructblip: str
    llama: str
    bert: str
    checkpoint: str | None = None
    video_llama: str | None = None


def assemble(parts: Parts, config: TimeChatConfig, folder: Path) -> None:
    with _reading(parts.bert, "--bert", _TOKENIZER_FILES) as source:
        bert_tokenizer = folders.tokenizer_in(source)
    with _reading(parts.llama, "--llama") as source:
        tokenizer, language = folders.tokenizer_in(source), folders.language_model(source, "auto", torch.device("cpu"))
    with torch.device("meta"):
        vision, connector = image_encoder(config), Connector(config, language.config.hidden_size)
    with _reading(parts.instructblip, "--instructblip") as source:
        last_norm, trained = released.from_instructblip(released.read(source), connector)
    with _reading(parts.eva, "--eva") as source:
        vision.load_state_dict(released.from_eva(released.read(source), vision, config) | last_norm, assign=True)
    if parts.checkpoint:
        with _reading(parts.checkpoint, "--checkpoint") as source:
            trained, lora = released.from_timechat(released.read(source), connector, language)
        folders.save_lora(lora, config.lora, folder / folders.LORA)
    else:
        assert parts.video_llama
        with _reading(parts.video_llama, "--video-llama") as source:
            trained |= released.from_video_llama(released.read(source), connector)
    connector.load_state_dict(trained, assign=True)
    _save(folders.FrozenParts(vision, language, tokenizer, bert_tokenizer), connector, folder)


def assemble_random(config: TimeChatConfig, folder: Path) -> None:
    _save(*small.random_parts(config), folder)
    (folder / checkpoints.RANDOM_WEIGHTS_MARKER).touch()


def _save(frozen: folders.FrozenParts, connector: Connector, folder: Path) -> None:
    frozen.save(folder)
    folders.save_weights(connector, folder / folders.CONNECTOR)
    connector.config.write(folder / folders.CONFIG)


@contextmanager
def _reading(name: str, option: str, patterns: Sequence[str] = checkpoints.HUB_FILES) -> Iterator[Path]:
    try:
        yield checkpoints.fetch(name, option, patterns=patterns)
    except Exception as error:  # Each library has errors of its own.
        # An error in fetching would advise a `--set`, which this command does not have.
        cause = str(error).partition(f"({option}): ")[2].partition(". Point ")[0] or str(error).rstrip(".")
        raise Refusal(
            f"cannot use {storage.redact(name)} ({option}): {cause}. docs/temporal.md lists the published files, and "
            "--config gives sizes other than the paper's."
        ) from error
