"""Games, keypoints and videos into samples and references."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from mmsi import storage
from mmsi.attribution.boxes import crop
from mmsi.chunking.chunk import end_of
from mmsi.corpus.problems import Problems, listing, shown
from mmsi.enrolment.reference_files import png, wav
from mmsi.errors import Refusal, SampleError
from mmsi.importers.imported import Imported, Notes, OpenRecording, Recording
from mmsi.importers.pickled_arrays import UnsafeArray, read_pickled_array
from mmsi.importers.werewolf import poses
from mmsi.importers.werewolf.games import Game, read_games, read_object
from mmsi.importers.werewolf.layout import REFERENCE_FRAMES, Layout, find_videos
from mmsi.importers.werewolf.transcripts import unreadable
from mmsi.importers.werewolf.voices import voice_spans
from mmsi.media import FrameRequest
from mmsi.records import Clip, Cues, Participant, Person, Sample
from mmsi.run.enrolled import folder_of

_FULL_SIZE = 8192
_JUST_AFTER = 1e-3  # A request is for the last frame before a time.


class Conversion:
    def __init__(
        self, layout: Layout, output: str, open_recording: OpenRecording, keypoint_size: poses.Size | None
    ) -> None:
        self._layout, self._output, self._open, self._keypoint_size = layout, output, open_recording, keypoint_size
        self._problems, self._notes = Problems("line"), Notes()
        self._samples: list[Sample] = []
        self._scenes: dict[str, list[Participant]] = {}
        self._files: dict[str, bytes] = {}

    def run(self) -> Imported:
        games = [game for game in read_games(self._layout, self._problems, self._notes) if game.questions]
        if self._layout.videos and self._layout.keypoints:
            self._add_with_videos(games, self._layout.videos, self._layout.keypoints)
            remarks = []
        else:
            for game in games:
                self._samples += self._samples_of(game, None, math.inf)
                self._scenes[game.name] = [Participant(player) for player in game.players]
            remarks = ["Without --videos, the corpus serves `mmsi score` and `mmsi eval --cues gold` only."]
        self._problems.refuse_if_any()
        if not games:
            raise Refusal(f"no game of {self._layout.splits} has a question. Is {self._layout.labelled} labelled?")
        if not self._samples:
            example = f"{games[0].name.replace('#', ' ')}.mp4"
            cause = f"no game has a usable video in {self._layout.videos}. Each needs its own, such as {example!r}."
            raise Refusal("\n  ".join([cause, *self._notes.lines()]))
        total = sum(len(game.questions) for game in games)
        if left_out := total - len(self._samples):
            remarks.append(f"{left_out:,} of {total:,} samples were left out, so figures will cover only the rest.")
        return Imported(self._samples, self._scenes, self._files, [*self._notes.lines(), *remarks])

    def _add_with_videos(self, games: Sequence[Game], folder: str, keypoints: str) -> None:
        videos = find_videos(folder, [game.name for game in games])
        table = storage.join(keypoints, REFERENCE_FRAMES)
        indices = read_object(table, self._problems)
        for game in tqdm(games, "Cutting references", unit="game", leave=False, disable=None):
            found, location = videos[game.name], storage.join(keypoints, f"{game.name}.npy")
            if not found:
                self._notes.add("Games without a video, left out", game.name)
            elif len(found) > 1:
                names = listing([video.removeprefix(f"{folder}/") for video in found])
                self._problems.add(folder, None, "videos", f"{names} are all named for one game. Keep one here.")
            elif (frames := self._read_frames(location)) is not None and indices is not None:
                index = indices.get(game.name)
                if isinstance(index, int) and 0 <= index < len(frames):
                    self._add_game(game, found[0], location, frames, index)
                else:
                    remedy = f"Give the index, under {len(frames):,}, of a frame that shows everyone."
                    self._problems.add(table, None, "frame", f"{shown(game.name)} has frame {shown(index)}. {remedy}")

    def _read_frames(self, location: str) -> list[Any] | None:
        try:
            return read_pickled_array(storage.read(location))
        except OSError as error:
            self._problems.add(location, None, "file", unreadable(error))
        except UnsafeArray as error:
            self._problems.add(location, None, "array", f"the file {error}. Get it again from the benchmark's authors.")
        return None

    def _add_game(self, game: Game, video: str, keypoints: str, frames: Sequence[Any], index: int) -> None:
        try:
            posed = poses.poses_in(frames, index, game.players)
            with self._open(video) as recording:
                picture = _picture(recording, index / poses.FRAMES_A_SECOND)
                voices = {player: _voice(recording, game, player) for player in game.players}
                duration = recording.duration
            size = picture and (self._keypoint_size or picture.size)
            samples = self._samples_of(game, video, duration)
            if size:
                samples = [_with_people(sample, frames, game.players, size) for sample in samples]
        except poses.BadPoses as error:
            self._problems.add(keypoints, None, "poses", f"{error}. Get the file again from the benchmark's authors.")
        except SampleError as error:
            self._notes.add("Games whose video cannot be decoded, left out", str(error))
        else:
            images = self._crops(picture, size, posed, keypoints) if picture and size else {}
            if samples:
                self._samples += samples
                self._scenes[game.name] = [
                    Participant(
                        player,
                        self._keep(game, f"{player}.wav", voices[player], "speak in no turn but a question"),
                        self._keep(game, f"{player}.png", images.get(player), "are not seen in the reference frame"),
                    )
                    for player in game.players
                ]

    def _crops(
        self, picture: Image.Image, size: poses.Size, posed: dict[str, poses.Pose], keypoints: str
    ) -> dict[str, bytes]:
        remedy = "If they were found on a copy of another size, give that with --keypoint-size"
        if poses.mostly_outside(list(posed.values()), size):
            fault = f"a player's keypoints lie outside a picture of {size[0]}x{size[1]}. {remedy}."
            self._problems.add(keypoints, None, "size", fault)
        elif poses.in_one_corner(list(posed.values()), size):
            self._notes.add(f"Keypoints all in the top left of the picture. {remedy}", keypoints)
        return {player: png(crop(picture, box)) for player, pose in posed.items() if (box := pose.upper_body(size))}

    def _keep(self, game: Game, name: str, content: bytes | None, why_not: str) -> tuple[str, ...]:
        if content is None:
            self._notes.add(f"References not cut, of players who {why_not}", f"{game.name} {name}")
            return ()
        location = storage.join(folder_of(self._output, game.name), name)
        self._files[location] = content
        return (location,)

    def _samples_of(self, game: Game, video: str | None, duration: float) -> list[Sample]:
        samples = []
        for asked in game.questions:
            sample_id = f"{game.name}-{asked.name}"
            *before, question = game.window(asked)
            end = min(question.end, round(duration, 3))
            if question.start >= end:
                self._notes.add("Questions after the end of their video, left out", sample_id)
                continue
            turns = (*(turn for turn in before if turn.end < end), replace(question, end=end))
            clip = Clip(sample_id, game.name, asked.task, video, min(turn.start for turn in turns), end, asked.pronoun)
            samples.append(Sample(clip, 0, game.split, asked.answer, Cues(turns)))
        return samples


def _with_people(sample: Sample, frames: Sequence[Any], players: Sequence[str], size: poses.Size) -> Sample:
    last = poses.poses_in(frames, poses.frame_before(end_of(sample.clip)), players)
    people = tuple(Person(player, box) for player, pose in last.items() if (box := pose.whole_body(size)))
    return replace(sample, gold=replace(sample.gold, people=people))


def _picture(recording: Recording, time: float) -> Image.Image | None:
    request = FrameRequest(time + _JUST_AFTER, _FULL_SIZE)
    frame = recording.frames([request]).get(request) if time < recording.duration else None
    return frame.image() if frame else None


def _voice(recording: Recording, game: Game, player: str) -> bytes | None:
    sounds = [recording.sound(start, end) for start, end in voice_spans(game, player, recording.duration)]
    parts = [sound.waveform() for sound in sounds if sound and len(sound.samples)]
    return wav(np.concatenate(parts)) if parts else None
