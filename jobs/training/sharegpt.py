"""The examples of a first epoch, in the multimodal ShareGPT format that LLaMA-Factory reads."""

import hashlib
import json
import os
import threading
from collections import defaultdict
from contextlib import closing, suppress
from typing import Any

from jobs.runner.console import Progress, say
from jobs.training.data import gather
from jobs.training.options import TrainingRequest
from jobs.training.selection import select
from mmsi import storage
from mmsi.chunking.chunk import Question
from mmsi.enrolment.reference_files import wav
from mmsi.errors import Refusal, SampleError
from mmsi.media import Frame, Waveform
from mmsi.reasoning.conversation import Footage, Part, Photo, Voice
from mmsi.reasoning.prompts import prompt_digest
from mmsi.records import Failure
from mmsi.training import folders
from mmsi.training.examples import Example, ExampleWriter, TrainingSample
from mmsi.training.plan import seed_of
from operators.execution.executor import Executor
from operators.reasoning.references import StoredReferences
from operators.training.questions import QuestionLoader

INDEX = "dataset_info.json"
_PLACEHOLDERS = {"images": "<image>", "videos": "<video>", "audios": "<audio>"}
_TAGS = {"role_tag": "role", "content_tag": "content"} | {f"{r}_tag": r for r in ("user", "assistant", "system")}
_MEDIA = frozenset({"image", "audio", "video"})
_MAX_READERS = 8

Row = dict[str, Any]


def write_training_set(asked: TrainingRequest, output: str, executor: Executor) -> list[str]:
    """The tables that were written. Their media are in `media/`."""
    index = _index_in(output)
    selection = select(asked, executor)
    settings = selection.settings
    prompt_digest(settings)  # Refuses faulty templates.
    data = gather(selection, storage.join(output, folders.CUES), executor)
    write, media = ExampleWriter(settings, _MEDIA), _Media(output)

    def row_of(sample: TrainingSample, question: Question) -> Row:
        return _row(write(sample, question, seed_of(settings, 0, sample.clip.sample_id)), media)

    rows: dict[str, list[Row]] = defaultdict(list)
    failures = dict(data.failures)
    questions = QuestionLoader(settings, _MEDIA, min(_MAX_READERS, os.cpu_count() or 1))
    with closing(questions), Progress("Exporting", len(data.samples)) as progress:
        for sample, row in zip(data.samples, questions.each(data.samples, row_of), strict=True):
            progress.done += 1
            if isinstance(row, Failure):
                failures[sample.clip.sample_id] = [row.stage, row.reason]
            else:
                rows[sample.clip.task].append({"sample_id": sample.clip.sample_id, **row})
    first = folders.write_failures(output, failures)
    if not rows:
        raise Refusal(f"none of the {len(failures):,} samples could be exported. The first, {first}")
    if failures:
        say(f"Warning: {len(failures):,} samples were left out; see {folders.FAILURES}. The first, {first}")

    tables = {}
    for task, own in rows.items():
        # A column that is empty in every row has no type, and LLaMA-Factory's loader could not join it to others.
        unused = [column for column in _PLACEHOLDERS if not any(row[column] for row in own)]
        name = f"mmsi_{task}"
        tables[f"{name}.json"] = [{key: value for key, value in row.items() if key not in unused} for row in own]
        columns = {column: column for column in ("messages", *_PLACEHOLDERS) if column not in unused}
        index[name] = {"file_name": f"{name}.json", "formatting": "sharegpt", "columns": columns, "tags": _TAGS}
    for name, content in (tables | {INDEX: index}).items():
        storage.write(storage.join(output, name), json.dumps(content, indent=1, ensure_ascii=False).encode())
    return [storage.join(output, name) for name in (*tables, INDEX)]


def _index_in(output: str) -> dict[str, Any]:
    """The output may be LLaMA-Factory's own data folder, whose other datasets must stay listed."""
    location = storage.join(output, INDEX)
    with storage.reaching(location):
        stored = storage.read(location) if storage.exists(location) else b"{}"
    with suppress(ValueError):
        if isinstance(index := json.loads(stored), dict):
            return index
    raise Refusal(f"{location} is no JSON object, so nothing can be added to it. Mend it, or choose another --output.")


class _Media:
    """Files named by their content, so that a reference, or a frame that clips share, is stored once."""

    def __init__(self, output: str) -> None:
        self._output, self._references = output, StoredReferences()
        self._stored: set[str] = set()
        self._of_reference: dict[Photo | Voice, str] = {}
        self._lock = threading.Lock()

    def reference(self, part: Photo | Voice) -> str:
        with self._lock:
            if part not in self._of_reference:
                self._of_reference[part] = (
                    self.picture(Frame.from_image(self._references.image(part.location), 0))
                    if isinstance(part, Photo)
                    else self.sound(self._references.voice(part.location))
                )
            return self._of_reference[part]

    def picture(self, frame: Frame) -> str:
        return self._store(frame.jpeg, "jpg")

    def sound(self, waveform: Waveform) -> str:
        return self._store(wav(waveform), "wav")

    def _store(self, content: bytes, suffix: str) -> str:
        digest = hashlib.sha256(content).hexdigest()
        name = f"media/{digest[:2]}/{digest[2:24]}.{suffix}"
        if name not in self._stored:
            storage.write(storage.join(self._output, name), content)
            self._stored.add(name)
        return name


def _row(example: Example, media: _Media) -> Row:
    files: dict[str, list[Any]] = {column: [] for column in _PLACEHOLDERS}

    def placed(column: str, file: str | list[str]) -> str:
        files[column].append(file)
        return _PLACEHOLDERS[column]

    def text(part: Part) -> str:
        if isinstance(part, Footage):
            video = placed("videos", [media.picture(frame) for frame in part.frames]) if part.frames else ""
            return video + (placed("audios", media.sound(part.sound.waveform())) if part.sound else "")
        if isinstance(part, Photo | Voice):
            return placed("images" if isinstance(part, Photo) else "audios", media.reference(part))
        if stray := next((mark for mark in _PLACEHOLDERS.values() if mark in part), None):
            raise SampleError(f"its text holds {stray}, which LLaMA-Factory would take for a file. Edit it out.")
        return part

    said = {"system": [example.prompt.system], "user": example.prompt.parts, "assistant": [example.reply]}
    messages = [{"role": role, "content": "".join(map(text, parts))} for role, parts in said.items()]
    return {"messages": messages, **files}
