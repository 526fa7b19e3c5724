"""The server against the batch job on a corpus's first sample, and under many uploads at once.

python -m benchmarks.serving CORPUS [--run RUN] [options of `mmsi serve`]
"""

import argparse
import json
import signal
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import psutil
import requests

from mmsi.corpus import open_corpus
from tests.support.runs import TABLES, run_command, table
from tests.support.serving import PATIENCE, as_stored, differences, form_of, running_server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("corpus")
    parser.add_argument("--run", help="where the batch job's run goes, or is already")
    parser.add_argument("--clients", type=int, default=20)
    arguments, options = parser.parse_known_args()
    corpus = open_corpus(arguments.corpus)
    clip = next(corpus.samples()).clip
    form = form_of(clip, corpus.participants(clip.scene))
    with tempfile.TemporaryDirectory() as folder:
        run = arguments.run or folder
        run_command(arguments.corpus, "--limit", 1, "--output", run, *options).check_returncode()
        batch = {name: table(run, name) for name in TABLES}

    began = time.monotonic()

    def report(**figures: Any) -> None:
        nonlocal began
        print(json.dumps({"seconds": round(time.monotonic() - began, 1), **figures}), flush=True)
        began = time.monotonic()

    with running_server(*options) as (process, url):

        def ask(client: int) -> str:
            response = requests.post(f"{url}/answer", **form, timeout=PATIENCE)
            if not response.ok:
                return str(response.status_code)
            return "; ".join(differences(*as_stored(response.json(), batch))) or "as the batch job"

        report(step="start")
        report(step="one upload", clip_seconds=clip.end and clip.end - clip.start, outcome=ask(0))
        with ThreadPoolExecutor(arguments.clients) as pool:
            report(step="uploads at once", outcomes=Counter(pool.map(ask, range(arguments.clients))))
        started = psutil.Process(process.pid).children(recursive=True)
        listening = _listening(started)
        process.send_signal(signal.SIGINT)
        code = process.wait()
        _, left = psutil.wait_procs(started, timeout=5)
        running = [each.cmdline() for each in left if each.status() != psutil.STATUS_ZOMBIE]
        report(step="stop", exit_code=code, processes=len(started), left=running, listened_on=sorted(listening))


def _listening(processes: list[psutil.Process]) -> set[str]:
    addresses: set[str] = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            addresses.update(each.laddr[0] for each in process.net_connections() if each.status == psutil.CONN_LISTEN)
    return addresses


if __name__ == "__main__":
    main()
