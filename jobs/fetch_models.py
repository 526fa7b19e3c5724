"""Download and prepare every model of a profile, so that nodes without internet can run it."""

import argparse
from collections.abc import Sequence

from jobs.cli import run
from jobs.runner import options


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mmsi fetch", description=__doc__, allow_abbrev=False)
    options.add_settings_options(parser)
    arguments = parser.parse_args(argv)

    from huggingface_hub import constants

    from jobs.runner import models
    from jobs.runner.console import say
    from mmsi import checkpoints
    from mmsi.metrics.sentences import SentenceModel
    from mmsi.settings import loading
    from mmsi.stages import registry
    from mmsi.stages.builtin import BUILT_IN
    from operators.execution.batch import OperatorSpec
    from operators.execution.isolation import Isolated
    from operators.runtime import Runtime

    profile = arguments.profile or "portable"
    say(f"Profile: {profile}.")
    settings = loading.load(profile, options.overrides_from(arguments))
    stages = (*BUILT_IN, *settings.stages)
    pinned = models.pin(stages, settings, tasks=())
    # Loading each operator fetches exactly what a run would, converts what needs it, and proves that it loads.
    for stage in stages:
        say(f"Loading the {stage} stage.")
        gpus = 0 if getattr(settings, stage).gpus == 0 else None
        runtime = Runtime(threads=2, revisions=pinned.revisions_by_name, gpus=gpus)
        operator = Isolated(OperatorSpec(stage, registry.get(stage).operator, pinned.settings, runtime, deadline=0))
        operator.start()
        operator.close()
    if sentence_model := pinned.settings.metrics.sentence_model:
        SentenceModel(sentence_model)
    print(f"The models are in {constants.HF_HOME} (HF_HOME) and {checkpoints.cache_folder()} (MMSI_CACHE).")
    print("Give every node both folders, and set HF_HUB_OFFLINE=1 there.")
    return 0


if __name__ == "__main__":
    run(main)
