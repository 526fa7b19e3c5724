"""Settings of the reasoner."""

from collections.abc import Mapping
from typing import ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from mmsi.settings.base import StageSettings
from mmsi.tasks import TASKS

SHIPPED_PRIOR, ENCODER_PRIOR = SHIPPED_PRIORS = "dialogue-1", "dialogue-minilm-1"
"""Without a model, and with a text encoder. New weights get a new name, so that stored runs keep theirs."""


class ReasoningSettings(StageSettings):
    OPERATIONAL: ClassVar[frozenset[str]] = StageSettings.OPERATIONAL | {
        "cache_gb",
        "cuda_graphs",
        "api_key_env",
        "concurrency",
        "timeout",
        "retries",
    }

    backend: Literal["model", "openai", "turn-taking", "captions", "videochat-text"] = "model"
    """A model in process, an OpenAI-compatible endpoint, the prior alone, or a model that reads about the frames."""
    model: str = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
    """The checkpoint, or the name that the endpoint serves."""
    adapter: str | None = None
    """A LoRA adapter for every task; for an endpoint, the name under which it serves one."""
    adapters: dict[str, str] = Field(default_factory=dict)
    """Adapters by task, which take the place of `adapter`."""

    prompt: Literal["standard", "teacher", "baseline", "baseline-no-references"] = "standard"
    """The prompt variant."""
    templates: str | None = None
    """A folder of templates that replace the bundled ones of the same name."""
    depth: Literal["none", "free", "1-step", "2-step", "3-step"] = "none"
    """The trace that the model writes before it answers."""
    reference_audio: bool = True
    """Give the model each participant's voice."""
    reference_images: bool = True
    """Give the model each participant's picture."""
    verbal_cues: bool = True
    """Give the model and the prior the attributed transcript."""
    nonverbal_cues: bool = True
    """Give the model the named boxes."""
    looks: bool = True
    """Give them who looks at whom, unless `nonverbal_cues` is off."""
    fps: float = Field(default=0.25, gt=0)
    """Frames a second of the clip, halved as often as `max_frames` requires."""
    max_frames: int = Field(default=3, ge=0)
    """The most frames of a clip, its last one included."""
    frame_size: int = Field(default=512, ge=56)
    """A frame's longer side, in pixels."""
    context: int = Field(default=16_384, ge=1)
    """The most tokens of prompt and reply together; a model's own limit applies if it is lower."""

    answer_by: Literal["scoring", "generation"] = "scoring"
    """Score every candidate, or parse the reply that the model writes."""
    max_new_tokens: int = Field(default=768, ge=1)
    """The longest reply."""
    sampled_traces: int = Field(default=0, ge=0)
    """Sample this many replies and take confidence from their agreement; 0 writes one, greedily."""
    temperature: float = Field(default=0.7, gt=0)
    """The temperature of sampled replies."""
    nobody: bool = False
    """Offer the answer that nobody present is meant."""
    prior_weight: float = Field(default=9.0, ge=0)
    """How many times as much as the model the turn-taking prior counts; 0 turns it off."""
    prior: str | None = SHIPPED_PRIOR
    """A shipped prior, a file from `mmsi fit-prior`, or `rules`, which is stored as null."""
    cascade: float | None = Field(default=None, gt=0, le=1)
    """Ask the model whom a speaker means only where the prior's confidence is below this; unset, always."""

    cache_gb: float = Field(default=2.0, ge=0)
    """Memory in each actor for encoded references, frames and prompt openings."""
    cuda_graphs: bool = True
    """On a GPU, replay each decoding step as a CUDA graph."""

    url: str | None = None
    """The endpoint's base URL, such as http://localhost:8000/v1."""
    api_key_env: str = Field(default="MMSI_API_KEY", pattern=r"^[A-Z_][A-Z0-9_]*$")
    """The name of the environment variable that holds the endpoint's key."""
    media: tuple[Literal["image", "audio", "video"], ...] = ("image", "audio")
    """What the endpoint takes beside text. Without `video`, frames go as images."""
    concurrency: int = Field(default=8, ge=1)
    """Requests that each actor has in flight."""
    timeout: float = Field(default=120, gt=0)
    """Seconds allowed for one request."""
    retries: int = Field(default=5, ge=0)
    """Further tries after a timeout, a rate limit or a server error."""

    @field_validator("adapters")
    @classmethod
    def _known_tasks(cls, adapters: dict[str, str]) -> dict[str, str]:
        if unknown := sorted(set(adapters) - set(TASKS)):
            raise ValueError(f"there is no task {unknown[0]!r}; the tasks are {', '.join(TASKS)}")
        return adapters

    @field_validator("prior")
    @classmethod
    def _rules_as_null(cls, prior: str | None) -> str | None:
        return None if prior in ("rules", "") else prior

    @field_validator("url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("it must begin with http:// or https://")
        if "@" in parts.netloc or parts.query:
            raise ValueError("settings are stored with the run, so put the key in MMSI_API_KEY and not in the URL")
        return url.rstrip("/")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.backend == "openai" and self.url is None:
            raise ValueError("the openai reasoner needs `--set reasoning.url=...`, such as http://localhost:8000/v1")
        if (
            self.cascade
            and self.backend != "turn-taking"
            and (self.prompt.startswith("baseline") or not self.verbal_cues)
        ):
            raise ValueError(
                "reasoning.cascade needs a prior that reads the attributed transcript, which a baseline prompt and "
                "reasoning.verbal_cues=false withhold. Set reasoning.cascade=null"
            )
        return self

    def adapter_for(self, task: str) -> str | None:
        return self.adapters.get(task, self.adapter)

    def adapter_setting(self, task: str) -> str:
        return f"reasoning.adapters.{task}" if task in self.adapters else "reasoning.adapter"

    @property
    def answerer(self) -> str:
        """What writes the answers: model, openai or turn-taking. Captions go to the endpoint, if there is one."""
        return ("openai" if self.url else "model") if self.reads_captions else self.backend

    @property
    def reads_captions(self) -> bool:
        """Whether temporal tasks are answered from descriptions of the frames."""
        return self.backend in ("captions", "videochat-text")

    @property
    def reads_detections(self) -> bool:
        """Whether objects and speech come with those descriptions."""
        return self.backend == "videochat-text"

    @property
    def weighs_prior(self) -> bool:
        """Whether the prior has a say in every answer."""
        return self.backend == "turn-taking" or self.prior_weight > 0

    @property
    def uses_prior(self) -> bool:
        return self.weighs_prior or self.cascade is not None

    @property
    def prior_file(self) -> str | None:
        return self.prior if self.uses_prior and self.prior not in SHIPPED_PRIORS else None

    @property
    def gets_looks(self) -> bool:
        return self.looks and self.nonverbal_cues

    def checkpoints(self) -> Mapping[str, str]:
        files = {"prior": self.prior_file}
        if self.backend != "turn-taking":
            files["templates"] = self.templates
        if self.answerer == "model":
            files |= {"model": self.model, "adapter": self.adapter}
            files |= {f"adapters.{task}": adapter for task, adapter in self.adapters.items()}
        return {f"reasoning.{setting}": name for setting, name in files.items() if name}
