"""What checking the words against the sound costs, as shares of the CPU time of hearing each window once."""

import argparse
import json
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

sys.path.insert(0, str(Path(__file__).parents[1]))

from mmsi.chunking import planning, windows
from mmsi.corpus import open_corpus
from mmsi.media import Waveform
from mmsi.settings import Settings
from operators.asr.operator import Transcribe, load_recogniser
from operators.asr.transcript import Transcript
from operators.asr.voice_activity import VoiceActivity
from operators.decode.operator import DecodeForCues
from operators.decode.recording import open_recording
from operators.runtime import Runtime

T = TypeVar("T")
_SECONDS: Counter[str] = Counter()


def timed(name: str, work: Callable[[], T]) -> T:
    began = time.process_time()
    result = work()
    _SECONDS[name] += time.process_time() - began  # type: ignore[assignment]
    return result


class TimedRecogniser:
    """A chunk's first batch hears each window once. Later ones hear parts again."""

    def __init__(self) -> None:
        self._recogniser = load_recogniser(Settings().asr, Runtime(threads=1))
        self.details, self.hearing = self._recogniser.details, "first"

    def __call__(self, waveforms: Sequence[Waveform], language: str | None = None) -> list[Transcript]:
        name, self.hearing = self.hearing, "again"
        return timed(name, lambda: self._recogniser(waveforms, language))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", metavar="CORPUS")
    settings, recogniser, warnings = Settings(), TimedRecogniser(), 0
    transcribe = Transcribe(settings, Runtime(batch_size=1000), recogniser)
    find_speech = VoiceActivity(settings.asr.voice_threshold)
    for corpus in map(open_corpus, parser.parse_args().corpora):
        clips = sorted((each.clip for each in corpus.samples()), key=lambda clip: (clip.video, clip.end or 0))
        for chunk in DecodeForCues(settings, Runtime())(list(planning.chunks(clips, corpus.participants))):
            if not (sound := chunk.sound):
                continue
            for name, apart in (("mix", False), ("channels", True)):
                with open_recording(chunk.video or "") as recording:
                    timed(name, lambda: recording.sound(sound.start, sound.end, as_recorded=apart))  # noqa: B023
            for window in windows.windows_of(sound, chunk.clips, settings):
                timed("activity", lambda: find_speech(sound.cut(window.start, window.end).waveform()))  # noqa: B023
            recogniser.hearing = "first"
            warnings += len(timed("stage", lambda: transcribe([chunk]))[0].warnings)  # noqa: B023
    once = _SECONDS["first"] + _SECONDS["activity"]
    checks = _SECONDS["stage"] - once - _SECONDS["again"] + _SECONDS["channels"] - _SECONDS["mix"]
    shares = {"checks_percent": 100 * checks / once, "hearing_again_percent": 100 * _SECONDS["again"] / once}
    print(json.dumps({name: round(share, 1) for name, share in shares.items()} | {"warnings": warnings}))
    return 0


if __name__ == "__main__":
    sys.exit(main())
