"""List the settings that --set takes, each with its value under a profile and its meaning."""

import argparse
import textwrap
from collections.abc import Sequence

from jobs.cli import run
from jobs.runner import options


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mmsi settings", description=__doc__, allow_abbrev=False)
    parser.add_argument("word", nargs="?", default="", metavar="WORD", help="only those whose name or meaning has it")
    options.add_settings_options(parser)
    arguments = parser.parse_args(argv)

    from mmsi import storage
    from mmsi.corpus.problems import did_you_mean
    from mmsi.errors import Refusal
    from mmsi.settings import listing, loading

    profile, word = arguments.profile or "portable", arguments.word.casefold()
    every = list(listing.described(loading.load(profile, options.overrides_from(arguments))))
    if not (found := [each for each in every if word in f"{each.name} {each.meaning}".casefold()]):
        near = did_you_mean(word, (part for each in every for part in (each.name, *each.name.split("."))))
        raise Refusal(f"no setting has {arguments.word!r} in its name or meaning.{near} `mmsi settings` lists all.")
    print(storage.redact(f"Profile: {profile}. Change a setting with --set NAME=VALUE.\n"))
    for each in sorted(found, key=lambda each: word not in each.name):
        print(storage.redact(f"{each.name} = {each.value}"))
        print(textwrap.fill(each.meaning, 100, initial_indent="    ", subsequent_indent="    "))
    return 0


if __name__ == "__main__":
    run(main)
