"""The stages and cues that come with the project."""

from collections.abc import Sequence

from mmsi.attribution.turns import utterances_of
from mmsi.records import Face, Look, Person, Utterance
from mmsi.settings import AsrSettings, PeopleSettings, ReasoningSettings, Settings, SpeakerSettings
from mmsi.settings.faces import FacesSettings
from mmsi.stages.declarations import FRAMES, IMAGES, SOUND, VOICES, Cue, Input, Resources, Stage
from mmsi.tasks import temporal_tasks

WORDS = Input("words")  # `chunk.transcriptions`: timed words, without their speakers.
# The prompt templates word these two, so that a user can change the wording.
UTTERANCES = Cue(
    "utterances",
    Utterance,
    cut=lambda chunk, clip: utterances_of(chunk.transcriptions, clip),
    gold=lambda sample: sample.gold.utterances,
)
PEOPLE = Cue(
    "people",
    Person,
    cut=lambda chunk, clip: chunk.people.get(clip.sample_id, ()),
    gold=lambda sample: sample.gold.people,
)
FACES = Cue("faces", Face)
LOOKS = Cue("looks", Look, gold=lambda sample: sample.gold.looks)

_NAMING = ("attribution", "enrolment.people")
_BATCH_WITHOUT_MODEL = {"turn-taking": 256, "openai": 16}


def _reasoning_resources(settings: Settings, tasks: Sequence[str]) -> Resources:
    reasoning = settings.reasoning
    if reasoning.answerer != "model" and not settings.temporal.checkpoints(reasoning):
        return Resources(_BATCH_WITHOUT_MODEL[reasoning.answerer])
    # Generating a token reads all the weights, however few samples share the step.
    generates = reasoning.depth != "none" or temporal_tasks(tasks)
    return Resources(8 if generates else 2, gpu_batch_size=16, has_model=True, whole_gpu=True)


ASR = Stage(
    name="asr",
    settings=AsrSettings,
    operator="operators.asr.operator:Transcribe",
    needs=(SOUND,),
    gives=(WORDS,),
    version=2,
    resources=Resources(2, gpu_batch_size=16, has_model=True),
    depends_on=_NAMING,
)
SPEAKER = Stage(
    name="speaker",
    settings=SpeakerSettings,
    operator="operators.speaker.operator:NameSpeakers",
    needs=(SOUND, VOICES, WORDS),
    gives=(UTTERANCES,),
    resources=Resources(32, gpu_batch_size=64, has_model=True),
    depends_on=(*_NAMING, "enrolment.same_people"),
    enrols=True,
)
DETECTION = Stage(
    name="people",
    settings=PeopleSettings,
    operator="operators.people.operator:FindPeople",
    needs=(FRAMES, IMAGES),
    gives=(PEOPLE,),
    version=2,
    resources=Resources(4, gpu_batch_size=16, has_model=True),
    depends_on=_NAMING,
    enrols=True,
)
FOLLOWING = Stage(
    name="faces",
    settings=FacesSettings,
    operator="operators.faces.operator:FollowFaces",
    needs=(FRAMES, IMAGES),
    gives=(FACES, LOOKS),
    resources=Resources(4, gpu_batch_size=4, has_model=True),
    frames=lambda clip, settings: (),  # It reads its own.
    depends_on=(*_NAMING, "asr.voice_threshold"),
    enrols=True,
)
# It comes last, and takes questions where the others take chunks. The settings choose its cues and the clip's media.
REASONING = Stage(
    name="reasoning",
    settings=ReasoningSettings,
    operator="operators.reasoning.operator:Reason",
    needs=(VOICES, IMAGES),
    resources=_reasoning_resources,
    depends_on=("faces.looks_in_prompt", "faces.use_looks"),
)

# Listed here and not as entry points, since `ray job submit --working-dir` runs the project without installing it.
BUILT_IN = {stage.name: stage for stage in (ASR, SPEAKER, DETECTION, FOLLOWING, REASONING)}
