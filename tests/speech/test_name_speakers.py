"""The speaker stage, with the portable models on real sound."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.microphones import through_random_microphone
from mmsi.chunking.chunk import Chunk, Transcription
from mmsi.enrolment.voices import group_voices
from mmsi.errors import SampleError
from mmsi.media import SAMPLE_RATE, Sound
from mmsi.records import Participant, Word
from mmsi.settings import Settings
from operators.decode.references import load_voice
from operators.runtime import Runtime
from tests.support import speech
from tests.support.shared_data import shared_corpus
from tests.support.speech import DEMO, cast_of, chunk_of, clip, demo_speaker_at, demo_turn, demo_turns, words_of

pytestmark = pytest.mark.slow


def operator(encoder=None, attribution="joint", batch_size=4, **speaker):
    from operators.speaker.operator import NameSpeakers

    return NameSpeakers(Settings(attribution=attribution, speaker=speaker), Runtime(batch_size), encoder)


def speakers(chunk):
    return [word.speaker for word in words_of(chunk)]


def gold(chunk, enrolled=None):
    names = [demo_speaker_at((word.start + word.end) / 2) for word in words_of(chunk)]
    return [name if enrolled is None or name in enrolled else None for name in names]


class Counting:
    def __init__(self, encoder):
        self.encoder, self.calls = encoder, []
        self.details, self.scale, self.views = encoder.details, encoder.scale, encoder.views

    def __call__(self, waveforms):
        self.calls += [len(waveforms)] if waveforms else []
        return self.encoder(waveforms)


def test_every_word_of_the_demo_gets_its_speaker(name_speakers, heard_demo):
    (named,) = name_speakers([heard_demo])
    assert speakers(named) == gold(named)
    assert all(0.5 < word.score <= 1 for word in words_of(named))


def test_references_may_come_from_other_microphones(name_speakers, heard_demo, tmp_path):
    rng = np.random.default_rng(0)
    cast = tuple(
        replace(who, voices=(speech.write_wav(tmp_path / f"{who.name}.wav", through_random_microphone(voice, rng)),))
        for who in heard_demo.participants
        for voice in map(load_voice, who.voices)
    )
    (named,) = name_speakers([replace(heard_demo, participants=cast)])
    assert speakers(named) == gold(named)


@pytest.mark.parametrize("narrow", ["reference", "recording"])
def test_telephone_sound_on_one_side_only(name_speakers, heard_demo, tmp_path, narrow):
    from scipy.signal import resample_poly

    def at_8_khz(waveform):
        return resample_poly(resample_poly(waveform, 1, 2), 2, 1).astype(np.float32)

    first, *others = heard_demo.participants
    if narrow == "reference":
        file = speech.write_wav(tmp_path / "call.wav", at_8_khz(load_voice(first.voices[0])))
        chunk = replace(heard_demo, participants=(replace(first, voices=(file,)), *others))
    else:
        chunk = replace(heard_demo, sound=Sound.from_waveform(at_8_khz(heard_demo.sound.waveform())))
    (named,) = name_speakers([chunk])
    assert speakers(named) == gold(named)


@pytest.mark.parametrize("enrolled", [(), ("Player0",), ("Player1",), ("Player0", "Player2"), ("Player0", "Player1")])
def test_whoever_has_no_reference_voice_stays_unnamed(name_speakers, heard_demo, enrolled):
    cast = tuple(who if who.name in enrolled else replace(who, voices=()) for who in heard_demo.participants)
    (named,) = name_speakers([replace(heard_demo, participants=cast)])
    assert speakers(named) == gold(named, enrolled)


def test_the_threshold_can_be_set(ge2e, heard_demo):
    (named,) = operator(ge2e, threshold=-1)([replace(heard_demo, participants=heard_demo.participants[:1])])
    assert set(speakers(named)) == {"Player0"}


def test_a_reply_without_a_pause_is_split_from_its_question(transcribe, name_speakers, ge2e):
    question, reply = demo_turn(2), demo_turn(3)
    (heard,) = transcribe([chunk_of(np.concatenate([question, reply]), cast_of(DEMO))])
    one_segment = replace(heard, transcriptions=(replace(heard.transcriptions[0], segments=(tuple(words_of(heard)),)),))
    first, second = speech.turns_of(name_speakers([one_segment])[0])
    assert (first.speaker, first.text) == (demo_turns()[2]["speaker"], demo_turns()[2]["text"])
    assert second.speaker == demo_turns()[3]["speaker"]
    assert len(set(speakers(operator(ge2e, "paper")([one_segment])[0]))) == 1


def test_a_one_word_turn_is_kept_and_named(transcribe, name_speakers, heard_demo):
    word = next(word for word in words_of(heard_demo) if "Well" in word.text)
    alone, pause = heard_demo.sound.cut(word.start, word.end + 0.2).waveform(), speech.silence(0.3)
    chunk = chunk_of(np.concatenate([demo_turn(0), pause, alone, pause, demo_turn(2)]), cast_of(DEMO))
    _, turn, _ = speech.turns_of(name_speakers(transcribe([chunk]))[0])
    assert (len(turn.words), turn.speaker) == (1, demo_speaker_at(word.start))


@pytest.mark.parametrize("attribution", ["joint", "paper"])
@pytest.mark.parametrize("model", ["ge2e", "ecapa"])
def test_fragments_of_a_few_milliseconds_keep_their_words(model, attribution, ge2e, request):
    if model == "ecapa":
        pytest.importorskip("speechbrain")
        name = operator(attribution=attribution, model=str(request.getfixturevalue("ecapa_folder")))
    else:
        name = operator(ge2e, attribution)
    sound = np.concatenate([demo_turn(0), speech.silence(1)])
    end = len(sound) / SAMPLE_RATE
    segments = ((Word(0.5, 0.503, " a"),), (Word(1.0, 1.0, " b"),), (Word(end, end, " c"),))
    (named,) = name([chunk_of(sound, cast_of(DEMO)[:2], transcriptions=(Transcription(0, end, segments),))])
    assert [word.text for word in words_of(named)] == [" a", " b", " c"]
    assert all(0 <= word.score <= 1 for word in words_of(named))
    if (model, attribution) == ("ge2e", "joint"):
        assert set(speakers(named)) <= {demo_turns()[0]["speaker"], None}


def test_speakers_and_scores_do_not_depend_on_the_batch(name_speakers, heard_demo):
    other = chunk_of(
        demo_turn(1), cast_of(DEMO), transcriptions=(Transcription(0, 3, (speech.spoken("a b c", each=1),)),)
    )
    mute = replace(heard_demo, sound=None, transcriptions=())
    _, passed, together = name_speakers([other, mute, heard_demo])
    (alone,) = operator(batch_size=1)([heard_demo])
    assert passed == mute and speakers(alone) == speakers(together)
    assert [w.score for w in words_of(alone)] == pytest.approx([w.score for w in words_of(together)], abs=2e-3)


def test_references_are_embedded_once_and_chunks_share_a_call(ge2e, heard_demo):
    counting = Counting(ge2e)
    name = operator(counting, "paper")
    segments = len(heard_demo.transcriptions[0].segments)
    name([heard_demo, heard_demo])
    name([heard_demo])
    assert counting.calls == [3, 2 * segments, segments]


def test_several_references_are_pooled_and_old_ones_forgotten(ge2e):
    from operators.speaker.references import ReferenceVoices, Speakers

    counting = Counting(ge2e)
    references = ReferenceVoices(counting, as_recorded=True, cache_size=2)
    one, other, third = cast_of(DEMO)
    (prints,) = references([Speakers((one, other, Participant("both", one.voices + other.voices)))])
    similar = prints.embeddings @ prints.embeddings.T
    assert min(similar[2, 0], similar[2, 1]) > similar[0, 1] + 0.1
    for who in (third, other, one):
        references([Speakers((who,))])
    assert counting.calls == [2, 1, 1]


def test_a_silent_reference_is_named(name_speakers, heard_demo, tmp_path):
    cast = (Participant("Mute", (speech.write_wav(tmp_path / "mute.wav", speech.silence(2)),)),)
    with pytest.raises(SampleError, match=r"mute\.wav"):
        name_speakers([replace(heard_demo, participants=cast)])


@pytest.mark.parametrize("people", [None, 3])
def test_the_demos_voices_are_enrolled_automatically(name_speakers, people):
    silent = chunk_of(speech.music(4), enrolling=True)
    found, nothing = name_speakers([chunk_of(speech.demo_sound().waveform(), enrolling=True), silent])
    groups = group_voices(found.voices, Settings(enrolment={"people": people}))
    owners = [{demo_speaker_at((start + end) / 2) for _, start, end in group.best} for group in groups]
    assert owners == [{"Player0"}, {"Player1"}, {"Player2"}] and nothing.voices == ()


def test_a_observation_belongs_to_one_cell_only(name_speakers):
    whole = chunk_of(np.tile(speech.demo_sound().waveform(), 2), clips=(clip(0, 24), clip(24, 37)), enrolling=True)
    both, *cells = name_speakers([whole, *map(whole.only, whole.clips)])
    assert all(cell.voices for cell in cells)
    assert [(v.start, v.end) for v in both.voices] == [(v.start, v.end) for cell in cells for v in cell.voices]


def test_celia_asks_about_her_robot_hand(transcribe, name_speakers):
    corpus = shared_corpus("bridge")
    sound = speech.sound_of(corpus / "media/bridge.mp4")
    chunk = Chunk("bridge", "bridge", cast_of(corpus), (clip(0, 11.6),), sound=sound)
    turns = speech.turns_of(name_speakers(transcribe([chunk]))[0])
    assert [turn.speaker for turn in turns] == ["Celia", "Thom", "Celia"]
    assert turns[-1].text.endswith("my robot hand?")
