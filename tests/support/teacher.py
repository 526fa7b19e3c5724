"""A scripted teacher behind an OpenAI-compatible endpoint on loopback, and traces made from it."""

import json
import re
import threading
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROMPT_TOKENS, REPLY_TOKENS, THINKING_TOKENS = 100, 40, 7


def trace_for(answer, speaker="Player0"):
    """A well-formed reply of a teacher."""
    return (
        f"<cue>\nTurns:\n[{speaker}]: Was it you?\n</cue>\n<think>\n1. Last speaker: {speaker}.\n"
        f"2. Referent: they face {answer}.\n3. Decision: {answer}.\n</think>\n<answer>{answer}</answer>"
    )


@dataclass(frozen=True)
class Asked:
    body: dict
    text: str  # The user's message, without its media.
    number: int  # How often this very text has come, from 1.

    @property
    def speakers(self):
        """Of the transcript's turns, in order."""
        return re.findall(r"^\[(Player\d+)\]: (?!\[)", self.text, re.MULTILINE)


def previous_speaker(asked):
    *_, before, last = ["Player0", "Player0", *asked.speakers]
    return trace_for(before, last)


class Teacher(ThreadingHTTPServer):
    """`script` maps an Asked to the reply's text, or to a status and a JSON body."""

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.seen = script, []
        self._counts, self._lock = Counter(), threading.Lock()

    @property
    def overrides(self):
        """The settings that choose this teacher."""
        url = f"http://127.0.0.1:{self.server_port}/v1"
        return {"reasoning.backend": "openai", "reasoning.url": url, "reasoning.model": "teacher"}

    def respond(self, body):
        content = body["messages"][1]["content"]
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        with self._lock:
            self._counts[text] += 1
            self.seen.append(asked := Asked(body, text, self._counts[text]))
        reply = self.script(asked)
        if not isinstance(reply, str):
            return reply
        total = PROMPT_TOKENS + REPLY_TOKENS + THINKING_TOKENS
        usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": REPLY_TOKENS, "total_tokens": total}
        return 200, {"choices": [{"message": {"content": reply}}], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        status, reply = self.server.respond(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@contextmanager
def scripted_teacher(script=previous_speaker):
    with Teacher(script) as teacher:
        threading.Thread(target=teacher.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield teacher
        finally:
            teacher.shutdown()


def teaching_request(corpus, output, teacher, overrides=None, **changes):
    """The cheapest real run of `jobs.traces.teaching.make_traces`: gold cues, and this teacher."""
    from jobs.traces.teaching import TeachingRequest

    settings = teacher.overrides | (overrides or {})
    return TeachingRequest(str(corpus), str(output), "portable", settings, **{"cues": "gold"} | changes)
