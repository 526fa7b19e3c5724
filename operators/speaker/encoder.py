"""What every voice model offers, and choosing one from its checkpoint."""

from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol

from mmsi import checkpoints
from mmsi.attribution.voice_prints import Floats, VoiceScale
from mmsi.chunking.windows import LONGEST_WINDOW
from mmsi.media import Waveform, sample_count
from mmsi.settings.speaker import RESEMBLYZER, SpeakerSettings
from operators.runtime import Runtime, loading
from operators.speaker import resemblyzer_weights

SETTING = "speaker.model"
# By back end, which is a file beside this one: its checkpoint's files. The first of them tells its folders from others.
_BACKENDS = {
    "ecapa": ("hyperparams.yaml", "embedding_model.ckpt"),
    "ge2e": (resemblyzer_weights.FILE,),
}
HUB_FILES = tuple(file for files in _BACKENDS.values() for file in files)


class VoiceEncoder(Protocol):
    details: Mapping[str, object]
    scale: VoiceScale

    def __call__(self, waveforms: Sequence[Waveform]) -> Floats:
        """A unit vector for each waveform, however short, that does not depend on the other waveforms."""

    def views(self, reference: Waveform) -> list[Waveform]:
        """The sounds whose mean embedding best stands for a reference, when single words are compared with it."""


def fetch_voice_model(name: str, runtime: Runtime) -> Path:
    return resemblyzer_weights.fetch_resemblyzer() if name == RESEMBLYZER else runtime.fetch(name, SETTING, HUB_FILES)


def load_encoder(settings: SpeakerSettings, runtime: Runtime) -> VoiceEncoder:
    # Snippets are short, so a batch is measured in sound: `batch_size` windows' worth.
    samples_per_pass = runtime.batch_size * sample_count(LONGEST_WINDOW)
    with loading(settings.model, SETTING):
        path = fetch_voice_model(settings.model, runtime)
        for backend, (file, *others) in _BACKENDS.items():
            # A checkpoint of one file may be given as that file, under any name.
            if (path / file).is_file() or (not others and path.is_file() and path.suffix == Path(file).suffix):
                module = import_module(f"operators.speaker.{backend}_backend")
                return module.load(path, settings.dtype, samples_per_pass)
        cause = "it is neither a SpeechBrain folder (hyperparams.yaml) nor Resemblyzer's pretrained.pt"
        raise checkpoints.unloadable(settings.model, SETTING, cause)


def passes(lengths: Sequence[int], room: int) -> Iterator[list[int]]:
    """The indices of `lengths`, longest first, in groups that fit into `room` when padded to their longest."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    while order:
        count = max(1, room // max(1, lengths[order[0]]))
        yield order[:count]
        order = order[count:]
