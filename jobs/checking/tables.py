"""How a corpus's tables were read, in words."""

from collections import Counter
from collections.abc import Iterator

from mmsi import storage
from mmsi.corpus import Corpus
from mmsi.corpus.problems import counted


def described(corpus: Corpus) -> Iterator[str]:
    for table, readings in corpus.readings.items():
        yield storage.redact(table)
        width = max(map(len, readings), default=0)
        yield from (f"  {heading:<{width}}  ->  {meaning}" for heading, meaning in readings.items())
    tasks: Counter[str] = Counter()
    scenes, whole, without_video, labelled = set(), 0, 0, 0
    for sample in corpus.samples():
        clip = sample.clip
        tasks[clip.task] += 1
        scenes.add(clip.scene)
        whole += bool(clip.video and not clip.start and clip.end is None)
        without_video += clip.video is None
        labelled += bool(sample.answer or sample.events)
    by_task = ", ".join(f"{count:,} {task}" for task, count in tasks.items())
    samples = f"{counted(corpus.size, 'sample')} ({by_task}) in {counted(len(scenes), 'scene')}"
    yield f"{samples}; {labelled:,} with an answer."
    if people := [who for scene in scenes for who in corpus.participants(scene)]:
        voiced, pictured = sum(bool(who.voices) for who in people), sum(bool(who.images) for who in people)
        yield f"{counted(len(people), 'participant')}: {voiced:,} with a voice, {pictured:,} with an image."
    if whole:
        yield f"Note: without start and end, {counted(whole, 'sample')} will take the whole recording."
    if without_video:
        yield f"Note: without a video, {counted(without_video, 'sample')} will need --cues gold."
    yield from (f"Note: {notice}" for notice in corpus.notices)
    yield from (f"Warning: {warning}" for warning in corpus.warnings)
