"""Answer one clip at a time, over HTTP: upload it with its references, and get its cues and an answer."""

import argparse
import signal
import sys
from collections.abc import Sequence
from importlib.util import find_spec

from jobs.cli import run
from jobs.runner import options
from jobs.serving.access import TOKEN_VARIABLE, is_loopback, read_token
from mmsi.errors import Refusal

_FROM_THE_EXTRA = ("fastapi", "uvicorn", "python_multipart")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    token = read_token(arguments.token_file)
    if token is None and not is_loopback(arguments.host):
        raise Refusal(
            f"--host {arguments.host} could be reached from other machines, so it needs a token. "
            f"Set {TOKEN_VARIABLE}, or give --token-file. `openssl rand -hex 32` makes one."
        )
    if missing := [name for name in _FROM_THE_EXTRA if find_spec(name) is None]:
        raise Refusal(
            f"`mmsi serve` needs the `serve` extra ({missing[0]} is not installed). "
            "Install it on every node: pip install -c constraints.txt '.[serve]'"
        )

    # Imported here, so that --help answers at once.
    from jobs.serving.listening import bound, serve_until_stopped
    from jobs.serving.service import prepare
    from operators.execution.executor import open_executor

    try:
        with bound(arguments.host, arguments.port) as listener, open_executor("ray") as executor:
            service = prepare(arguments.profile, options.overrides_from(arguments), token, executor)
            serve_until_stopped(service, listener)
    except KeyboardInterrupt as interruption:
        print("mmsi: the server has stopped.", file=sys.stderr)
        return 128 + (interruption.args[0] if interruption.args else signal.SIGINT)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mmsi serve", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--host", metavar="ADDRESS", default="127.0.0.1", help="any but loopback, the default, needs a token")
    add("--port", metavar="N", type=_port, default=8000, help="default 8000; 0 takes a free one")
    add("--token-file", metavar="FILE", help=f"holds the token that clients must send; or set {TOKEN_VARIABLE}")
    options.add_settings_options(parser)
    parser.epilog = (
        "The limits are the settings serve.max_upload_mb, serve.max_clip_seconds and serve.max_requests. "
        "Exit codes: 1 an unexpected error, 2 refused before any work, 130 or 143 stopped by Ctrl-C or SIGTERM."
    )
    return parser


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port, from 0 to 65535")
    return int(text)


if __name__ == "__main__":
    run(main)
