"""A corpus shaped like the paper's benchmark, from the sound of one corpus and the picture of another.

Each scene is a recording of its own with five participants. Its samples are five turns long and advance by one.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import av
import numpy as np

from mmsi.corpus import Corpus
from mmsi.corpus.writing import write_references, write_samples
from mmsi.errors import Refusal
from mmsi.media import SAMPLE_RATE, FrameRequest, Sound
from mmsi.records import Clip, Cues, Participant, Sample, Utterance
from operators.decode.recording import open_recording

PLAYERS, TURNS, SAMPLES_A_SCENE, SCENES = 5, 5, 16, 3
_FRAME_RATE, _FULL_SIZE = 10, 4096


def build(speech: Corpus, sight: Corpus, folder: Path) -> None:
    """`speech` needs gold turns that follow one another and voices, and `sight` gold boxes and images."""
    heard, seen = list(speech.samples()), list(sight.samples())
    recording, voices = heard[0].clip.video or "", speech.participants(heard[0].clip.scene)[:PLAYERS]
    turns = sorted({t for one in heard if one.clip.video == recording for t in one.gold.utterances}, key=_start)
    casts = {scene: sight.participants(scene)[:PLAYERS] for scene in dict.fromkeys(one.clip.scene for one in seen)}
    casts = dict([(scene, cast) for scene, cast in casts.items() if len(cast) == PLAYERS][:SCENES])
    count = SAMPLES_A_SCENE + TURNS - 1
    if len(casts) < SCENES or len(voices) < PLAYERS or len(turns) <= SCENES * count:
        raise Refusal(f"{speech.name} and {sight.name} are too small for {SCENES} scenes of {PLAYERS} people.")
    pauses = [0.0, *((before.end + after.start) / 2 for before, after in pairwise(turns))]

    folder.mkdir(parents=True)
    samples, references = [], {}
    for number, (scene, cast) in enumerate(casts.items()):
        first, video = number * count, folder / f"{scene}.mp4"
        origin, labelled = pauses[first], [one for one in seen if one.clip.scene == scene]
        edges = [round(time - origin, 3) for time in pauses[first : first + count + 1]]
        said = [shifted(turn, -origin) for turn in turns[first : first + count]]
        names = {face.name: voice.name for face, voice in zip(cast, voices, strict=True)}
        for index in range(SAMPLES_A_SCENE):
            boxes = labelled[index].gold.people if index < len(labelled) else ()
            people = [replace(box, participant=names[box.participant]) for box in boxes if box.participant in names]
            clip = Clip(f"{scene}-{index}", scene, "sti", str(video), edges[index], edges[index + TURNS])
            samples.append(Sample(clip, 0, gold=Cues(tuple(said[index : index + TURNS]), tuple(people))))
        references[scene] = [
            Participant(voice.name, voice.voices, face.images) for face, voice in zip(cast, voices, strict=True)
        ]
        with open_recording(recording) as source:
            sound = source.sound(origin, origin + edges[-1])
        assert sound is not None
        _write_video(video, sound, labelled[0].clip.video or "", _picture_times(edges, labelled))
    write_samples(str(folder), samples)
    write_references(str(folder), references)


def shifted(turn: Utterance, by: float) -> Utterance:
    words = tuple(replace(word, start=word.start + by, end=word.end + by) for word in turn.words)
    return replace(turn, start=turn.start + by, end=turn.end + by, words=words)


def _start(turn: Utterance) -> float:
    return turn.start


def _picture_times(edges: Sequence[float], labelled: Sequence[Sample]) -> list[float]:
    """Each frame's time in the source. Its speed changes only to end the first samples on labelled frames."""
    last_frames = [math.ceil(end * _FRAME_RATE - 1e-6) - 1 for end in edges[TURNS:]]
    pinned = [(frame, one.clip.end or 0.0) for frame, one in zip(last_frames, labelled, strict=False)]
    frames = np.arange(last_frames[-1] + 1)
    leads = np.interp(frames, [frame for frame, _ in pinned], [time - frame / _FRAME_RATE for frame, time in pinned])
    return (frames / _FRAME_RATE + leads).tolist()


def _write_video(path: Path, sound: Sound, source: str, times: Sequence[float]) -> None:
    requests = [FrameRequest(time, _FULL_SIZE) for time in times]
    with open_recording(source) as recording:
        frames = recording.frames(requests)
    width, height = frames[requests[0]].image().size
    with av.open(path, "w") as file:
        options = {"crf": "18", "preset": "veryfast", "g": str(5 * _FRAME_RATE)}
        picture = file.add_stream("libx264", _FRAME_RATE, options, width=width, height=height)
        picture.codec_context.thread_count = 1  # So that every machine makes the same pictures.
        track = file.add_stream("aac", SAMPLE_RATE, layout="mono", bit_rate=64_000)
        whole = av.AudioFrame.from_ndarray(sound.waveform()[None], format="fltp", layout="mono")
        whole.sample_rate, whole.pts = SAMPLE_RATE, 0
        file.mux([*track.encode(whole), *track.encode(None)])
        for request in requests:
            file.mux(picture.encode(av.VideoFrame.from_image(frames[request].image())))
        file.mux(picture.encode(None))
