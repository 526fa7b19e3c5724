"""A small TimeChat with random weights and no download, to try training on a laptop."""

import json
import string
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import torch
import transformers

from mmsi.chunking.chunk import Question
from mmsi.media import Frame
from mmsi.reasoning.prompts import PromptWriter
from mmsi.records import Clip, Cues
from mmsi.settings.reasoning import ReasoningSettings
from mmsi.settings.temporal import TemporalSettings
from mmsi.tasks import TASKS, temporal_tasks
from mmsi.temporal.instructions import WORDING_COUNT
from operators.timechat.config import Stack, TimeChatConfig
from operators.timechat.connector import Connector
from operators.timechat.folders import FrozenParts
from operators.timechat.inputs import AFTER_VIDEO, BEFORE_VIDEO, FRAME_SENTENCE, text_of
from operators.timechat.model import image_encoder

SMALL = TimeChatConfig(
    vision=Stack(layers=1, width=32, heads=2, feed_forward=64),
    image_size=28,
    qformer=Stack(layers=2, width=32, heads=2, feed_forward=64),
    frame_queries=4,
    time_vocabulary=1024,
    dropout=0,
)
_LANGUAGE = Stack(layers=2, width=48, heads=2, feed_forward=48)
_SPAN = "0123.4 - 5678.9 seconds"


def random_parts(config: TimeChatConfig) -> tuple[FrozenParts, Connector]:
    """The same every time."""
    tokenizer = _llama_tokenizer(_prompt_texts())
    sizes = transformers.LlamaConfig(
        **_LANGUAGE.for_transformers(),
        vocab_size=len(tokenizer),
        max_position_embeddings=config.context,
        initializer_range=_LANGUAGE.width**-0.5,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        vision, language = image_encoder(config), transformers.LlamaForCausalLM(sizes).requires_grad_(False).eval()
        connector = Connector(config, _LANGUAGE.width)
    # LoRA trains only attention. For that to be enough, the output rows of the tokens that spell times are scaled up,
    # and the random feed-forward layers are scaled down relative to the embeddings.
    language.lm_head.weight *= 1.5
    language.lm_head.weight[sorted({*tokenizer.encode(_SPAN, add_special_tokens=False), tokenizer.eos_token_id})] *= 3
    language.model.embed_tokens.weight *= 2
    for layer in language.model.layers:
        layer.mlp.down_proj.weight *= 0.3
    return FrozenParts(vision, language, tokenizer, _bert_tokenizer()), connector


def _prompt_texts() -> Iterator[str]:
    """Every temporal task in every wording, so that the tokenizer encodes prompts in few tokens."""
    for task, wording in product(temporal_tasks(TASKS), range(WORDING_COUNT)):
        question = Question(Clip("sample", "scene", task, None, 0, 1), (), Cues(), (Frame(0, b""),))
        write_prompt = PromptWriter(ReasoningSettings(), TemporalSettings(wording=wording))
        prompt = write_prompt(question, (), frozenset({"video"}))
        yield BEFORE_VIDEO.format(system=prompt.system)
        yield AFTER_VIDEO.format(count=2, times="0.0, 0.5", text=text_of(prompt))
        yield from (FRAME_SENTENCE.format(time=0), _SPAN)


def _llama_tokenizer(texts: Iterable[str]) -> Any:
    """Like LLaMA's, it writes a number digit by digit, and falls back on bytes."""
    from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

    bpe = Tokenizer(models.BPE())
    digits = pre_tokenizers.Split(Regex("[0-9]"), "isolated")
    bpe.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Metaspace(split=False), digits])
    reserved = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    alphabet = [*string.ascii_letters, *string.digits, *string.punctuation]
    bpe.train_from_iterator(
        texts,
        trainers.BpeTrainer(vocab_size=1024, special_tokens=reserved, initial_alphabet=alphabet, show_progress=False),
    )
    learnt = json.loads(bpe.to_str())["model"]
    return transformers.LlamaTokenizer(vocab=learnt["vocab"], merges=[tuple(pair) for pair in learnt["merges"]])


def _bert_tokenizer() -> Any:
    words = FRAME_SENTENCE.format(time="").lower().replace(".", " .").split()
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *string.digits, *(f"##{n}" for n in range(10))]
    return transformers.BertTokenizer(vocab={token: number for number, token in enumerate(tokens)})
