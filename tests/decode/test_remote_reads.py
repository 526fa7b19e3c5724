from dataclasses import replace

import av
import fsspec
import numpy as np
import pytest
from fsspec.implementations.local import LocalFileSystem

from mmsi.media import FrameRequest
from operators.decode import source
from operators.decode.recording import open_recording
from operators.decode.references import load_image
from tests.support.media_files import pattern, warble, write


class Store(LocalFileSystem):
    """A folder that counts what is read from it, and fails on request."""

    protocol = "counted"
    bytes_read = 0
    faults = iter(())

    @classmethod
    def _strip_protocol(cls, path):
        return path.removeprefix("counted://")

    def cat_file(self, path, start=None, end=None):
        data = super().cat_file(path, start, end)
        Store.bytes_read += len(data)
        fault = next(Store.faults, None)
        if isinstance(fault, Exception):
            raise fault
        return data[:-1] if fault == "short" else data


@pytest.fixture(autouse=True)
def store(monkeypatch):
    fsspec.register_implementation("counted", Store, clobber=True)
    monkeypatch.setattr("time.sleep", lambda _: None)
    monkeypatch.setattr(source, "BLOCK_BYTES", 16_384)
    Store.bytes_read, Store.faults = 0, iter(())


def read(location, start=0, end=12):
    with open_recording(location) as recording:
        frames = recording.frames(FrameRequest(time, 96) for time in np.linspace(start, end, 5))
        return recording.sound(start, end).samples.tobytes(), frames


def test_transient_errors_and_short_reads_are_retried(clean):
    Store.faults = iter([None, ConnectionResetError(), "short", None, TimeoutError(), None, "short"])
    assert read(f"counted://{clean}") == read(str(clean))


@pytest.mark.slow
def test_a_store_that_stays_down_is_never_taken_for_a_bad_file(clean):
    blocks = -(-clean.stat().st_size // source.BLOCK_BYTES)
    assert blocks > 5
    for healthy in range(blocks):
        Store.faults = iter([None] * healthy + [ConnectionResetError("down")] * 100)
        with pytest.raises(ConnectionResetError, match="down"):
            read(f"counted://{clean}")


def test_a_store_error_is_not_taken_for_a_bad_photo(clean):
    Store.faults = iter([ConnectionResetError("down")] * 100)
    with pytest.raises(ConnectionResetError):
        load_image(f"counted://{clean}")


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_a_span_of_a_long_recording_reads_a_small_part_of_it(tmp_path, suffix):
    part = write(tmp_path / f"part{suffix}", pattern(16).shifted(1), replace(warble(15.9), start=1.064))
    long = tmp_path / f"long{suffix}"
    with av.open(str(long), "w") as output, av.open(str(part)) as template:
        streams = [output.add_stream_from_template(stream) for stream in template.streams]
        packets = [
            (packet, packet.pts, packet.dts, packet.time_base, packet.stream_index) for packet in template.demux()
        ]
        for repeat in range(100):
            for packet, pts, dts, tick, index in packets:
                if packet.size and dts is not None:
                    packet.stream, packet.time_base = streams[index], tick
                    packet.pts, packet.dts = (time + round(16 * repeat / tick) for time in (pts, dts))
                    output.mux(packet)
    _, frames = read(f"counted://{long}", 801, 815)
    assert [frame.time for frame in frames.values()] == pytest.approx([800.9, 804.4, 807.9, 811.4, 814.9])
    assert Store.bytes_read < 0.1 * long.stat().st_size
