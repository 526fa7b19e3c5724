"""A recording's sound, by time.

Decoders carry state, resamplers have a phase and the downmix adapts to the signal. So sound is made in blocks on a
fixed grid, each from the same packets and a new decoder, and a moment sounds the same whatever span is asked for.
"""

import io
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from mmsi.media import SAMPLE_RATE, Sound, Waveform, sample_count
from operators.decode import mixing
from operators.decode.demuxer import Demuxer, length_of, time_of
from operators.decode.limits import MAX_SAMPLE_RATE
from operators.decode.losses import Loss, packets_and_losses

# Whole seconds, so that a block starts on a sample at every rate.
BLOCK_SECONDS = 10
_MARGIN_SECONDS = 1
_BLOCK_SAMPLES = BLOCK_SECONDS * SAMPLE_RATE
_MIX = -1  # In place of a channel's number.

_JITTER_SECONDS = 0.03  # A timestamp this close to the end of the frame before continues it.
_TOLERATED_LOSS_SECONDS = 0.1  # Less than a syllable.
_MISTIMED_SECONDS = 0.6  # In a block. A rate of 44.1 kHz taken for 48 gives 1.
_FIRST_PACKETS = 50


@dataclass(frozen=True, slots=True, eq=False)
class _Segment:
    time: float
    rate: int
    names: tuple[str, ...]
    channels: NDArray[np.float32]

    @property
    def length(self) -> float:
        return self.channels.shape[1] / self.rate


def first_sound_time(demuxer: Demuxer) -> float:
    run = packets_and_losses(demuxer, "audio", demuxer.from_start())
    packets = [item for item in itertools.islice(run, _FIRST_PACKETS) if not isinstance(item, Loss)]
    segments, _ = _decode(demuxer, packets)
    if not segments:
        raise demuxer.source.error("has no sound that can be decoded: it is damaged or empty. Export it again.")
    return next(_runs(segments)).time


def read_sound(
    demuxer: Demuxer, origin: float, start: float, end: float, needed: tuple[float, float], *, apart: bool = False
) -> tuple[Sound, list[tuple[float, float]]]:
    """Times count from `origin`, the file's own time at the recording's zero. Damage matters only where `needed`.

    With `apart`, the sound has its channels. Also gives the spans that decode to another length than their packets'.
    """
    first, last = sample_count(start), sample_count(end)
    if last <= first:
        return Sound(first / SAMPLE_RATE, np.zeros(0, np.int16)), []
    numbers = range(first // _BLOCK_SAMPLES, (last - 1) // _BLOCK_SAMPLES + 1)
    items = _items_from(demuxer, origin + numbers[0] * BLOCK_SECONDS - _MARGIN_SECONDS)
    held: list[tuple[float, av.Packet]] = []
    losses, blocks, mistimed = set(), [], []
    for number in numbers:
        opens = origin + (number * BLOCK_SECONDS - _MARGIN_SECONDS)
        closes = opens + BLOCK_SECONDS + 2 * _MARGIN_SECONDS
        held = [(time, packet) for time, packet in held if time + length_of(packet) > opens]
        while (not held or held[-1][0] < closes) and (item := next(items, None)) is not None:
            if isinstance(item, Loss):
                losses.add(item)
            elif (time := time_of(item)) is not None and time + length_of(item) > opens:
                held.append((time, item))
        packets = [packet for time, packet in held if time < closes]
        segments, undecodable = _decode(demuxer, packets)
        if not undecodable and _is_mistimed(packets, segments):
            mistimed.append((number * BLOCK_SECONDS + 0.0, (number + 1.0) * BLOCK_SECONDS))
        # A decoder that starts in mid-stream may fail at first. The margins belong to the neighbouring blocks.
        losses |= {loss for loss in undecodable if opens <= loss.start - _MARGIN_SECONDS < opens + BLOCK_SECONDS}
        blocks.append(_block(segments, opens, apart=apart))
    _refuse_losses(demuxer, losses, origin, *needed)
    offset, silence = numbers[0] * _BLOCK_SAMPLES, np.zeros(_BLOCK_SAMPLES, np.int16)

    def joined(index: int) -> Sound:
        samples = np.concatenate([block.get(index, silence) for block in blocks])
        return Sound(first / SAMPLE_RATE, samples[first - offset : last - offset].copy())

    channels = sorted(set().union(*blocks) - {_MIX})
    return replace(joined(_MIX), channels=tuple(map(joined, channels))), mistimed


def _is_mistimed(packets: list[av.Packet], segments: list[_Segment]) -> bool:
    """A packet's length is rounded to a tick of the file's clock, which adds up over short packets."""
    kept = [packet for packet in packets if not packet.is_discard]
    lengths = [length_of(packet) for packet in kept]
    rounding = sum(float(packet.time_base or 0) for packet in kept)
    excess = sum(segment.length for segment in segments) - sum(lengths)
    return all(lengths) and not -_MISTIMED_SECONDS - rounding / 2 < excess < _MISTIMED_SECONDS + rounding


def _refuse_losses(demuxer: Demuxer, losses: Iterable[Loss], origin: float, start: float, end: float) -> None:
    spans = [(max(start, loss.start - origin), min(end, loss.end - origin)) for loss in losses]
    spans = [(a, b) for a, b in spans if a < b]
    if sum(b - a for a, b in spans) > _TOLERATED_LOSS_SECONDS:
        since, until = min(a for a, _ in spans), max(b for _, b in spans)
        raise demuxer.source.error(f"has damaged sound between {since:.1f} and {until:.1f} s. Copy it again.")


def _items_from(demuxer: Demuxer, time: float) -> Iterator[av.Packet | Loss]:
    # Some demuxers guess the first timestamps after a seek, so those packets must fall before `time`.
    for run, from_start in demuxer.seeks_before("audio", time - _MARGIN_SECONDS):
        items = packets_and_losses(demuxer, "audio", run)
        first_item = next(items, None)
        landed = time_of(first_item) if isinstance(first_item, av.Packet) else None
        if first_item is not None and (from_start or (landed is not None and landed <= time - _MARGIN_SECONDS)):
            return itertools.chain([first_item], items)
    return iter(())


def _decode(demuxer: Demuxer, packets: Iterable[av.Packet]) -> tuple[list[_Segment], list[Loss]]:
    segments: list[_Segment] = []
    losses = []
    # Flushing leaves a decoder's noise generator where it was. A copy of the stream brings a new decoder with it.
    with av.open(io.BytesIO(), "w", format="null") as scratch:
        decoder: Any = scratch.add_stream_from_template(demuxer.stream("audio"), opaque=True).codec_context
        if decoder.name == "flac":
            decoder.options = {"err_detect": "crccheck+explode"}
        for packet in packets:
            time = time_of(packet) or 0.0
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError:
                losses.append(Loss(time, time + (length_of(packet) or _JITTER_SECONDS)))
                continue
            for frame in frames:
                if not 0 < frame.sample_rate <= MAX_SAMPLE_RATE:
                    raise demuxer.source.error(f"claims {frame.sample_rate} samples a second. Export it again.")
                names = tuple(channel.name for channel in frame.layout.channels)
                segments.append(_Segment(time, frame.sample_rate, names, mixing.channels_of(frame)))
                time += segments[-1].length
    # The codec's delay is trimmed from the front of the first frame, which keeps its packet's time.
    if len(segments) > 1 and 0 < segments[1].time - segments[0].time < 0.2:
        segments[0] = replace(segments[0], time=segments[1].time - segments[0].length)
    return segments, losses


def _runs(segments: list[_Segment]) -> Iterator[_Segment]:
    """Joins frames that follow on from each other. Timestamps are rounded, so a run is placed by their median."""
    run: list[_Segment] = []
    starts: list[float] = []
    length = 0.0
    for segment in segments:
        if run and (
            abs(segment.time - length - starts[0]) > _JITTER_SECONDS
            or (segment.rate, segment.names) != (run[0].rate, run[0].names)
        ):
            yield _joined(run, starts)
            run, starts, length = [], [], 0.0
        run.append(segment)
        starts.append(segment.time - length)
        length += segment.length
    if run:
        yield _joined(run, starts)


def _joined(run: list[_Segment], starts: list[float]) -> _Segment:
    channels = np.concatenate([segment.channels for segment in run], axis=1)
    return _Segment(float(np.median(starts)), run[0].rate, run[0].names, channels)


def _block(segments: list[_Segment], opens: float, *, apart: bool) -> dict[int, NDArray[np.int16]]:
    """Lays each run where its time says, over silence. Gives the mix, and by number any channel that differs."""
    seconds = BLOCK_SECONDS + 2 * _MARGIN_SECONDS
    laid: dict[tuple[int, int], Waveform] = {}
    for run in _runs(segments):
        position = math.floor((run.time - opens) * run.rate + 0.5)
        sounds = {_MIX: mixing.downmix(run.channels, run.names)}
        for index in mixing.apart_from(sounds[_MIX], run.channels, run.rate) if apart else ():
            sounds[index] = mixing.downmix(run.channels[index, None], ())
        for index, whole in sounds.items():
            track = laid.setdefault((index, run.rate), np.zeros(seconds * run.rate, np.float32))
            mono = whole[max(0, -position) : max(0, len(track) - position)]
            track[max(0, position) :][: len(mono)] = mono
    blocks: dict[int, Waveform] = defaultdict(lambda: np.zeros(_BLOCK_SAMPLES, np.float32))
    for (index, rate), track in laid.items():
        blocks[index] += mixing.resample(track, rate)[_MARGIN_SECONDS * SAMPLE_RATE :][:_BLOCK_SAMPLES]
    return {index: Sound.from_waveform(block).samples for index, block in blocks.items()}
