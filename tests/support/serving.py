"""A server's command, its forms, and a decoder that misbehaves."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from operators.serving.intake import DecodeUpload

ROOT = Path(__file__).parents[2]
PATIENCE = 900
NO_MODELS = {"reasoning.backend": "turn-taking", "reasoning.verbal_cues": False, "reasoning.nonverbal_cues": False}


@contextmanager
def running_server(*options, **popen):
    """The real command on a free port. Gives its process and its URL."""
    command = [sys.executable, str(ROOT / "jobs" / "serve.py"), "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen) as process:
        try:
            announced = re.search(r"http://\S+", process.stdout.readline())
            assert announced, f"the server ended with code {process.wait()}"
            yield process, announced[0]
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()


def form_of(clip, participants):
    """A corpus's sample as the `data` and `files` of a request."""
    data = {"task": clip.task, "start": clip.start, "end": clip.end, "pronoun": clip.pronoun}
    files = [("clip", (Path(clip.video).name, Path(clip.video).read_bytes()))]
    for who in participants:
        for kind, paths in (("voice", who.voices), ("image", who.images)):
            files += [(kind, (who.name + Path(path).suffix, Path(path).read_bytes())) for path in paths]
    return {"data": data, "files": files}


def as_stored(reply, run_tables):
    """The reply and the run's one sample, side by side, in the columns that they share."""
    [answer] = run_tables["answers"]
    stored = {name: value for name, value in answer.items() if name in reply}
    for table in ("utterances", "people"):
        stored[table] = [{name: row[name] for name in row if name != "sample_id"} for row in run_tables[table]]
    return {name: reply[name] for name in stored}, stored


def differences(served, stored, tolerance=1e-3, path="reply"):
    """Threads and batches move a number's last digits."""
    if isinstance(stored, dict) and served.keys() == stored.keys():
        return [line for key in stored for line in differences(served[key], stored[key], tolerance, f"{path}.{key}")]
    if isinstance(stored, list) and len(served) == len(stored):
        pairs = enumerate(zip(served, stored, strict=True))
        return [line for index, pair in pairs for line in differences(*pair, tolerance, f"{path}[{index}]")]
    same = abs(served - stored) <= tolerance if isinstance(stored, float) else served == stored
    return [] if same else [f"{path}: {served!r} against {stored!r}"]


class FaultyDecode(DecodeUpload):
    """The pronoun says how."""

    def __call__(self, chunks):
        from tests.support.faulty import misbehave

        for clip in (clip for chunk in chunks for clip in chunk.clips):
            misbehave(clip.pronoun or "")
        return super().__call__(chunks)
