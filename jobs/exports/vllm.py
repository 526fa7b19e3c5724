"""A LoRA adapter for Qwen2.5-Omni, as vLLM loads it. A training of several adapters gives a folder for each."""

import argparse

from mmsi import checkpoints, storage
from mmsi.errors import Refusal
from mmsi.training import folders


def add_options(parser: argparse.ArgumentParser) -> None:
    return


def export(arguments: argparse.Namespace) -> list[str]:
    from operators.reasoning.vllm_adapter import for_vllm

    source, output = arguments.source, arguments.output
    if storage.real(source) == storage.real(output):
        raise Refusal("--output names the adapter itself. Choose another folder.")
    adapters = {output: source}
    if record := folders.read_record(source):
        if record.status != "complete":
            raise Refusal(f"the training in {source} has not finished. Run its command again, and it will continue.")
        if len(found := folders.adapter_folders(source, record)) > 1:
            adapters = {storage.join(output, name): folder for name, folder in found.items()}
        else:
            [adapters[output]] = found.values()
    files: dict[str, bytes] = {}
    for target, folder in adapters.items():
        with storage.reaching(folder):
            local = checkpoints.fetch(folder, "reasoning.adapter")
        try:
            files |= {storage.join(target, name): content for name, content in for_vllm(local).items()}
        except ValueError as error:
            raise Refusal(f"cannot export {folder}: {error}. vLLM needs a plain LoRA of the decoder.") from error
    with storage.reaching(output, "write to"):
        for location, content in files.items():
            storage.write(location, content)
    return list(files)
