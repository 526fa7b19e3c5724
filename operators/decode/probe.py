"""Files that carry a media file's name and hold something else."""

import re

from operators.decode.source import Source

_HEAD_BYTES = 1024
_TEXT_START = rb"(?i)(\xef\xbb\xbf)?\s*"
_PLAYLIST = "is a playlist, which only points to other files. Join them into one recording and name that."
_NOT_MEDIA = (
    (rb"version https://git-lfs", "is a Git LFS pointer, not the file itself. Run `git lfs pull`."),
    (rb"/annex/objects/", "is a git-annex pointer, not the file itself. Run `git annex get`."),
    (_TEXT_START + rb"(#EXTM3U|ffconcat|\[playlist\]|v=0\s|file ')", _PLAYLIST),
    (_TEXT_START + rb"(<\?xml[^>]*>\s*)?<(MPD|asx|smil|playlist|CompositionPlaylist)\b", _PLAYLIST),
    (_TEXT_START + rb"<(!doctype|html|head|body|script|!--)", "is a web page (HTML), not media. Download it again."),
    (_TEXT_START + rb"(<\?xml|<Error>|\{\s*\")", "is XML or JSON text, perhaps a server's error. Download it again."),
    (rb"PK\x03\x04|\x1f\x8b\x08|Rar!|7z\xbc\xaf", "is an archive. Unpack it and name the file inside."),
    (rb"\x00\x05\x16\x07", "is a macOS resource file. Name its twin without the leading `._`."),
)
_HEIC = re.compile(rb"(?s).{4}ftyp(hei[cxms]|mif1)")
_STILL = re.compile(rb"(?s)\xff\xd8\xff|\x89PNG|RIFF.{4}WEBP|II\*\x00|MM\x00\*|.{4}ftypavif")


def refuse_non_media(source: Source) -> None:
    head = source.read(0, _HEAD_BYTES)
    for signature, problem in _NOT_MEDIA:
        if re.match(signature, head):
            raise source.error(problem)


def is_heic(source: Source) -> bool:
    return bool(_HEIC.match(source.read(0, _HEAD_BYTES)))


def is_still_image(source: Source) -> bool:
    return is_heic(source) or bool(_STILL.match(source.read(0, _HEAD_BYTES)))
