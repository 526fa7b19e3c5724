"""The MMSI benchmark (Lee et al., 2024): questions about the games of Werewolf Among Us.

A game is `VIDEO_Game1` or `VIDEO_Game1_Camera1`, and is a scene. One whose video is missing is left out and counted.
Without `--videos` the corpus is text, for `mmsi score` and `--cues gold`. The samples follow the benchmark's rules:

- STI: a player's line with `you` or `your`, whose labelled twin ends in a bracket that names exactly one player.
- PCR: each token of a player's line that contains he, his, him, she or her, and whose labelled twin names a player.
- A clip is five lines, and ends with the question.

The rest is this project's own, so clips and references are not the paper's:

- A turn ends when the next starts, or after 1 s and 0.5 s a word if that is sooner. A stamp is taken as the second in
  which its line begins: where one was rounded up, the clip before it gets the wrong last speaker.
- Gold boxes are the tracker's, in the clip's last keypoint frame. Without them there is no non-verbal figure.
- A reference image is the reference frame, cropped around the player's upper-body keypoints.
- A reference voice is up to 5 s of the player's turns in that game that are no question, in any split.
"""

import argparse
import re

from mmsi.importers.imported import Imported, OpenRecording
from mmsi.importers.werewolf.conversion import Conversion
from mmsi.importers.werewolf.layout import find_layout


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("where the parts lie, if not as downloaded").add_argument
    add("--data-split-file", metavar="FILE", help="default: SOURCE/data_split.json")
    add("--txt-dir", metavar="DIR", help="default: SOURCE/transcripts/anonymized")
    add("--txt-labeled-dir", metavar="DIR", help="default: SOURCE/transcripts/anonymized_labeled")
    add("--meta-dir", metavar="DIR", help="default: SOURCE/meta_data")
    add("--keypoint-dir", metavar="DIR", help="default: keypoints/keypoints_NAME, in SOURCE or up to two folders above")
    parser.add_argument(
        "--keypoint-size", metavar="WxH", type=_size, help="the picture that the keypoints refer to, if not the videos'"
    )


def convert(arguments: argparse.Namespace, open_recording: OpenRecording) -> Imported:
    return Conversion(find_layout(arguments), arguments.output, open_recording, arguments.keypoint_size).run()


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d*)[xX]([1-9]\d*)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is no size in pixels, such as 640x360")
    return int(match[1]), int(match[2])
