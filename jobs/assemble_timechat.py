"""Make a TimeChat model's folder from the published parts, or a small one with random weights."""

import argparse
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from jobs.cli import run
from mmsi import storage
from mmsi.errors import Refusal

_NEEDED = ("eva", "instructblip", "llama")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    given = [f"--{name}" for name in _NEEDED if getattr(arguments, name)]
    if arguments.random and given:
        raise Refusal(f"--random makes every part itself. Leave out {', '.join(given)}.")
    if not arguments.random and len(given) < len(_NEEDED):
        raise Refusal("a TimeChat needs --eva, --instructblip and --llama. docs/temporal.md says where they are.")
    output = storage.absolute(arguments.output)
    with storage.reaching(output):
        found = storage.info(output)
        if found and (found["type"] != "directory" or storage.files_under(output)):
            raise Refusal(f"--output {arguments.output} is not empty. Choose a new folder.")

    # Beside a local output, so that 16 GB need neither fit in the temporary folder nor be copied.
    beside = Path(output).parent if storage.is_local(output) else None
    with storage.reaching(output):
        if beside:
            beside.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=beside, prefix=".draft-")
    with scratch:
        draft = Path(scratch.name, "model")
        draft.mkdir()
        _build(arguments, draft)
        _publish(draft, output)
    consent = " --set allow_random_weights=true" if arguments.random else ""
    print(f"Use it with: --set reasoning.model={storage.redact(output)}{consent}")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mmsi assemble-timechat",
        description=__doc__,
        epilog="A part is a path, a URI, or a hub name with an optional file.",
        allow_abbrev=False,
    )
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--checkpoint", metavar="FILE", help="the released TimeChat, such as timechat_7b.pth")
    source.add_argument("--video-llama", metavar="FILE", help="Video-LLaMA's checkpoint, for an untuned TimeChat")
    source.add_argument("--random", action="store_true", help="a small model with random weights, and no download")
    parser.add_argument("--eva", metavar="FILE", help="eva_vit_g.pth")
    parser.add_argument("--instructblip", metavar="FILE", help="instruct_blip_vicuna7b_trimmed.pth")
    parser.add_argument("--llama", metavar="FOLDER", help="LLaMA-2-7B-chat, in Transformers' layout")
    parser.add_argument(
        "--bert", metavar="FOLDER", default="google-bert/bert-base-uncased", help="the tokenizer (default: %(default)s)"
    )
    parser.add_argument("--config", metavar="FILE", help="JSON with the fields of config.json that are to differ")
    parser.add_argument("--output", metavar="URI", required=True, help="a new folder")
    return parser


def _build(arguments: argparse.Namespace, folder: Path) -> None:
    from operators.timechat import assembly, small
    from operators.timechat.config import TimeChatConfig

    config = small.SMALL if arguments.random else TimeChatConfig()
    if arguments.config:
        try:
            config = config.changed(json.loads(storage.read(storage.absolute(arguments.config))))
        except (OSError, ValueError) as error:
            raise Refusal(
                f"cannot use --config {arguments.config}: {error}. operators/timechat/config.py lists its fields."
            ) from error
    if arguments.random:
        assembly.assemble_random(config, folder)
    else:
        names = (*_NEEDED, "bert", "checkpoint", "video_llama")
        assembly.assemble(assembly.Parts(**{name: getattr(arguments, name) for name in names}), config, folder)


def _publish(draft: Path, output: str) -> None:
    if storage.is_local(output):
        draft.rename(output)
        return
    store, path = storage.filesystem(output)
    # config.json goes last: a folder without it is no model.
    for file in sorted(storage.files_under(str(draft)), key=lambda file: file == "config.json"):
        storage.retrying(output, lambda: store.put_file(str(draft / file), f"{path}/{file}"))  # noqa: B023


if __name__ == "__main__":
    run(main)
