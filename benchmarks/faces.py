"""What the faces stage costs for three faces in 720p, and how that grows with ten times the length.

The video is the `gallery` test corpus's call with one tile blanked, repeated. Each length runs in a process of its own.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from mmsi.chunking import planning
from mmsi.chunking.chunk import Observations
from mmsi.enrolment.people import people_of
from mmsi.media import SAMPLE_RATE
from mmsi.records import Clip
from mmsi.settings import loading
from operators.decode.recording import open_recording
from operators.runtime import Runtime
from tests.support.shared_data import SHARED

_SECONDS, _RATE = 24, 25


def write_video(file: Path, repeats: int) -> None:
    source = str(SHARED / "data" / "gallery" / "media" / "call.mp4")
    with open_recording(source) as recording, av.open(str(file), "w") as output:
        picture = output.add_stream("libx264", _RATE, {"preset": "veryfast"}, width=1280, height=720)
        track, sound = output.add_stream("aac", SAMPLE_RATE, layout="mono"), recording.sound(0, _SECONDS)
        assert sound is not None
        packets = []
        for _, image in recording.pictures((np.arange(_SECONDS * _RATE) + 0.5) / _RATE, 1280):
            image.paste("gray", (image.width // 2, image.height // 2, *image.size))
            packets += picture.encode(av.VideoFrame.from_image(image.resize((900, 720)).crop((-190, 0, 1090, 720))))
        packets += picture.encode(None)
        heard = av.AudioFrame.from_ndarray(np.tile(sound.waveform(), repeats)[None], "flt", "mono")
        heard.sample_rate, heard.pts, heard.time_base = SAMPLE_RATE, 0, Fraction(1, SAMPLE_RATE)
        stored = [(bytes(each), each.pts or 0, each.dts or 0, each.is_keyframe) for each in packets]
        for shift in range(0, repeats * _SECONDS * _RATE, _SECONDS * _RATE):
            for content, pts, dts, is_keyframe in stored:
                packet = av.Packet(content)
                packet.stream, packet.time_base, packet.is_keyframe = picture, Fraction(1, _RATE), is_keyframe
                packet.pts, packet.dts = pts + shift, dts + shift
                output.mux(packet)
        output.mux([*track.encode(heard), *track.encode(None)])


def measure(video: str, seconds: float, overrides: Sequence[str]) -> dict[str, float]:
    """One pass over the whole video, its decoding included, and the grouping of what it found."""
    from operators.faces.operator import FollowFaces

    settings = loading.load("portable", loading.parse_assignments(overrides))
    stage, began = FollowFaces(settings, Runtime()), time.process_time()
    chunks = planning.enrolment_chunks("scene", [Clip("whole", "scene", "sti", video, 0, seconds)])
    people = people_of(Observations.of("", [each for chunk in chunks for each in stage([chunk])]), settings)
    took, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"seconds": seconds, "people": len(people), "cpu_seconds": round(took, 1), "megabytes": round(peak)}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", metavar="KEY=VALUE", action="append", default=[])
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args(argv)
    if arguments.measure:
        print(json.dumps(measure(arguments.measure[0], float(arguments.measure[1]), arguments.set)))
        return 0
    figures = []
    with tempfile.TemporaryDirectory() as folder:
        for repeats in (1, 10):
            write_video(file := Path(folder, f"{repeats}.mp4"), repeats)
            command = [sys.executable, __file__, "--measure", str(file), str(repeats * _SECONDS)]
            figures.append(
                json.loads(subprocess.check_output([*command, *(f"--set={each}" for each in arguments.set)]))
            )
            print(json.dumps(figures[-1]), flush=True)
    short, long = figures
    ratios = {"cpu_seconds_a_second": long["cpu_seconds"] / long["seconds"]}
    ratios |= {
        "time_ratio": long["cpu_seconds"] / short["cpu_seconds"],
        "memory_ratio": long["megabytes"] / short["megabytes"],
    }
    print(json.dumps({name: round(value, 2) for name, value in ratios.items()}))
    return 0


if __name__ == "__main__":
    sys.exit(main())
