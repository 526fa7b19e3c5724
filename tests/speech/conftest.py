import pytest

from mmsi.settings import Settings
from operators.runtime import Runtime
from tests.support.speech import DEMO, cast_of, chunk_of, demo_sound
from tests.support.tiny_speech import tiny_ecapa


@pytest.fixture(scope="session")
def recogniser():
    from operators.asr.operator import load_recogniser

    return load_recogniser(Settings().asr, Runtime())


@pytest.fixture(scope="session")
def transcribe(recogniser):
    from operators.asr.operator import Transcribe

    return Transcribe(Settings(), Runtime(), recogniser)


@pytest.fixture(scope="session")
def ge2e():
    from operators.speaker.encoder import load_encoder

    return load_encoder(Settings().speaker, Runtime())


@pytest.fixture(scope="session")
def name_speakers(ge2e):
    from operators.speaker.operator import NameSpeakers

    return NameSpeakers(Settings(), Runtime(), ge2e)


@pytest.fixture(scope="session")
def ecapa_folder(tmp_path_factory):
    return tiny_ecapa(tmp_path_factory.mktemp("ecapa"))


@pytest.fixture(scope="session")
def heard_demo(transcribe):
    return transcribe([chunk_of(demo_sound().waveform(), cast_of(DEMO))])[0]
