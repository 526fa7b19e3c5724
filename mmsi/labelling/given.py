"""Transcripts that the user has already: which recording each belongs to, and who speaks in it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from mmsi.corpus.problems import Problems, listing
from mmsi.errors import Refusal
from mmsi.labelling.captions import read_transcript
from mmsi.labelling.listing import Listing, list_files, list_recordings
from mmsi.records import Utterance
from mmsi.run.fingerprint import digest

SUFFIXES = frozenset({".vtt", ".srt"})


@dataclass(frozen=True, slots=True)
class Transcript:
    """A file that has been checked. Its turns are read again when they are wanted, to keep memory small."""

    location: str
    speakers: tuple[str, ...]
    seconds: float
    digest: str
    has_media: bool

    def turns(self) -> list[Utterance]:
        problems = Problems("line")
        turns = read_transcript(self.location, problems)
        problems.refuse_if_any()
        return turns


def with_transcripts(
    videos: Sequence[str], places: Sequence[str], output: str | None, references: Collection[str]
) -> tuple[Listing, dict[str, Transcript]]:
    """The recordings and their transcripts, by name. A transcript without media stands as a recording itself."""
    texts = list_files(places, output, SUFFIXES)
    if not texts.videos:
        raise Refusal(
            f"--transcripts {', '.join(places)} holds no .vtt or .srt file: {texts.skipped_in_words()}. "
            "Export the transcripts as WebVTT or SRT."
        )
    videos = [place for place in videos if PurePosixPath(place).suffix.lower() not in SUFFIXES]
    media = list_recordings(videos, output, references, required=False) if videos else None
    paired = _paired(media.videos, texts.videos) if media else {}
    alone = {name: file for name, file in texts.videos.items() if name not in paired.values()}
    if twice := [names for names in _by_stem(alone).values() if len(names) > 1]:
        raise Refusal(
            f"{listing(twice[0])} are transcripts of one recording. Keep one, or give a glob such as '*.vtt'."
        )

    problems, found = Problems("line"), {}
    for name, file in ({name: texts.videos[text] for name, text in paired.items()} | alone).items():
        turns = read_transcript(file, problems)
        speakers = tuple(dict.fromkeys(turn.speaker for turn in turns if turn.speaker))
        seconds = max((turn.end for turn in turns), default=0.0)
        found[name] = Transcript(file, speakers, seconds, digest(turns), name in paired)
    problems.refuse_if_any()
    if not (media and media.videos):
        return texts, found
    skipped = Counter({kind: count for kind, count in media.skipped.items() if kind not in SUFFIXES})
    return Listing(media.folder, dict(sorted((media.videos | alone).items())), skipped), found


def _paired(recordings: Collection[str], transcripts: Collection[str]) -> dict[str, str]:
    """`a.mp4` takes `a.vtt`, `a.en.vtt` or `a.mp4.srt`: in the same folder if there is one, or else in any."""
    if len(recordings) == len(transcripts) == 1:
        return dict(zip(recordings, transcripts, strict=True))
    known: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for name in transcripts:
        path = PurePosixPath(name)
        for stem in {path.stem, path.with_suffix("").stem}:
            known[str(path.parent), stem].append(name)
            known[None, stem].append(name)
    paired: dict[str, str] = {}
    for name in recordings:
        path = PurePosixPath(name)
        keys = ((folder, stem) for folder in (str(path.parent), None) for stem in (path.name, path.stem))
        fitting = next((known[key] for key in keys if key in known), [])
        if len(fitting) != 1:
            problem = f"several transcripts: {listing(fitting)}. Keep one" if fitting else "no transcript. Add one"
            raise Refusal(f"the recording {name} has {problem}, named as {path.stem}.vtt, or leave the recording out.")
        paired[name] = fitting[0]
    owners = {text: name for name, text in paired.items()}
    if shared := next((name for name, text in paired.items() if owners[text] != name), None):
        raise Refusal(f"{paired[shared]} fits both {shared} and {owners[paired[shared]]}. Leave one recording out.")
    return paired


def _by_stem(names: Collection[str]) -> dict[PurePosixPath, list[str]]:
    found = defaultdict(list)
    for name in names:
        found[PurePosixPath(name).with_suffix("")].append(name)
    return found
