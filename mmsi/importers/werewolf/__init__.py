"""The MMSI benchmark (Lee et al., 2024): questions about the games of Werewolf Among Us."""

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
