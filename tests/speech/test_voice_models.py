import hashlib
import shutil
import sys
import zipfile

import numpy as np
import pytest

from mmsi.errors import ModelError
from mmsi.settings.speaker import SpeakerSettings
from operators.runtime import Runtime
from operators.speaker import resemblyzer_weights
from operators.speaker.encoder import load_encoder, passes
from tests.support.speech import demo_sound, demo_turn

WEIGHTS = b"stand-in weights"


def encoder_from(location, batch_size=4):
    return load_encoder(SpeakerSettings(model=str(location)), Runtime(batch_size))


@pytest.fixture
def ecapa_copy(request, tmp_path):
    pytest.importorskip("speechbrain")
    return shutil.copytree(request.getfixturevalue("ecapa_folder"), tmp_path / "ecapa")


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """An empty cache, and a pip that sees only this folder."""
    folder = tmp_path / "wheels"
    folder.mkdir()
    for name, value in {"MMSI_CACHE": tmp_path / "cache", "PIP_NO_INDEX": 1, "PIP_FIND_LINKS": folder}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setitem(resemblyzer_weights.DIGESTS, "pretrained.pt", hashlib.sha256(WEIGHTS).hexdigest())
    return folder


def put_wheel(folder, weights):
    with zipfile.ZipFile(folder / "Resemblyzer-0.1.4-py3-none-any.whl", "w") as wheel:
        wheel.writestr("resemblyzer/pretrained.pt", weights)
        about = "Metadata-Version: 2.1\nName: Resemblyzer\nVersion: 0.1.4\nRequires-Dist: webrtcvad\n"
        wheel.writestr("Resemblyzer-0.1.4.dist-info/METADATA", about)
        wheel.writestr("Resemblyzer-0.1.4.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")


def test_passes_hold_every_item_once_within_their_room():
    assert list(passes([2, 9, 3, 3, 1, 20], room=9)) == [[5], [1], [2, 3, 0], [4]]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["ge2e", "ecapa_copy"])
def test_a_short_turn_batched_with_a_long_one_keeps_its_embedding(model, request):
    found = request.getfixturevalue(model)
    encoder = found if model == "ge2e" else encoder_from(found)
    sounds = [demo_turn(0)[:6000], demo_sound().waveform(), demo_turn(1)[:7000], demo_turn(2)[4000:4040]]
    together = encoder(sounds)
    assert together == pytest.approx(np.concatenate([encoder([sound]) for sound in sounds]), abs=1e-4)
    assert np.abs(together[0] - together[2]).max() > 1e-3


@pytest.mark.slow
def test_ge2e_does_not_hear_the_level_and_loads_from_a_folder(ge2e):
    from_folder = encoder_from(resemblyzer_weights.fetch_resemblyzer().parent)
    assert from_folder([0.01 * demo_turn(0)]) == pytest.approx(ge2e([demo_turn(0)]), abs=1e-4)


@pytest.mark.slow
def test_ecapa_gives_what_speechbrains_own_loader_gives(ecapa_copy):
    import torch
    from speechbrain.inference.classifiers import EncoderClassifier

    sound = demo_turn(1)[:32_000]
    theirs = EncoderClassifier.from_hparams(source=str(ecapa_copy)).encode_batch(torch.from_numpy(sound))[0].numpy()
    encoder = encoder_from(ecapa_copy)
    assert encoder.details["backend"] == "speechbrain-ecapa"
    assert encoder([sound]) == pytest.approx(theirs / np.linalg.norm(theirs), abs=1e-5)


@pytest.mark.slow
def test_nothing_that_hyperparams_names_is_run(ecapa_copy, tmp_path):
    file, call = ecapa_copy / "hyperparams.yaml", f"!apply:os.mkdir [{tmp_path / 'ran'}]"
    original = file.read_text()
    file.write_text(f"{original}\nextra: {call}\n")
    encoder_from(ecapa_copy)
    file.write_text(original.replace("n_mels: 80", f"n_mels: {call}"))
    with pytest.raises(ModelError, match="only plain values"):
        encoder_from(ecapa_copy)
    file.write_text(original.replace("ECAPA_TDNN.ECAPA_TDNN", "Xvector.Xvector"))
    with pytest.raises(ModelError, match=r"must make `embedding_model` a .*ECAPA_TDNN"):
        encoder_from(ecapa_copy)
    assert not (tmp_path / "ran").exists()


def test_a_folder_of_something_else_is_refused(tmp_path):
    with pytest.raises(ModelError, match=r"speaker\.model.*neither a SpeechBrain folder"):
        encoder_from(tmp_path)


@pytest.mark.slow
def test_the_wheel_is_downloaded_once_and_checked(wheels):
    put_wheel(wheels, b"other weights")
    with pytest.raises(ModelError, match="SHA-256"):
        resemblyzer_weights.fetch_resemblyzer()
    put_wheel(wheels, WEIGHTS)
    file = resemblyzer_weights.fetch_resemblyzer()
    shutil.rmtree(wheels)
    assert resemblyzer_weights.fetch_resemblyzer() == file and file.read_bytes() == WEIGHTS
    file.write_bytes(b"damaged")
    with pytest.raises(ModelError, match="damaged"):
        resemblyzer_weights.fetch_resemblyzer()


@pytest.mark.slow
def test_without_an_index_the_error_gives_the_remedy(wheels):
    with pytest.raises(ModelError, match=r"pip failed.*--set speaker\.model="):
        resemblyzer_weights.fetch_resemblyzer()


def test_an_installed_copy_is_used_without_importing_it(wheels, tmp_path, monkeypatch):
    package = tmp_path / "site" / "resemblyzer"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("import webrtcvad")
    (package / "pretrained.pt").write_bytes(WEIGHTS)
    monkeypatch.syspath_prepend(package.parent)
    assert resemblyzer_weights.fetch_resemblyzer() == package / "pretrained.pt"
    assert "resemblyzer" not in sys.modules
