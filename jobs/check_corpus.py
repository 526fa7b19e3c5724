"""Check a corpus and its media as a run would read them, without loading a model."""

import argparse
from collections.abc import Sequence

from jobs.cli import run
from jobs.runner import options


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mmsi check", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("corpus", metavar="CORPUS", help="a folder or URI, or its samples table")
    add("--references", metavar="FILE", help="a references table to use in place of the corpus's own")
    add("--tables-only", action="store_true", help="decode no recording or reference")
    options.add_settings_options(parser)
    parser.epilog = "Exit codes: 0 it can be run, 2 it has problems."
    arguments = parser.parse_args(argv)

    from jobs.checking.media import check_media
    from jobs.checking.tables import described
    from mmsi.corpus import open_corpus
    from mmsi.settings import loading

    settings = loading.load(arguments.profile or "portable", options.overrides_from(arguments))
    strict = settings.corpus.strict
    corpus = open_corpus(arguments.corpus, need_video=False, references=arguments.references, strict=strict)
    print(*described(corpus), sep="\n", flush=True)
    if not arguments.tables_only:
        check_media(corpus, settings, print)
    print("No problems found.")
    return 0


if __name__ == "__main__":
    run(main)
