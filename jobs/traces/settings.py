"""The settings under which a teacher is asked."""

from mmsi.errors import Refusal
from mmsi.settings import Settings, loading

_REPLY_TOKENS = {"model": 1024, "openai": 4096}  # An endpoint's model may think by itself, out of the same allowance.


def teacher_settings(settings: Settings) -> Settings:
    reasoning, given = settings.reasoning, settings.reasoning.model_fields_set
    if reasoning.backend == "turn-taking":
        raise Refusal("the turn-taking reasoner writes no traces. Choose `--reasoner openai` or `--reasoner model`.")
    if reasoning.prompt not in ("standard", "teacher"):
        raise Refusal(f"a teacher has the `teacher` prompt, so reasoning.prompt cannot be {reasoning.prompt}.")
    changes: dict[str, object] = {
        "prompt": "teacher",
        "depth": "2-step" if reasoning.depth == "none" else reasoning.depth,
        "answer_by": "generation",
        "prior_weight": 0,
        "cascade": None,
    }
    if "max_new_tokens" not in given:
        changes["max_new_tokens"] = _REPLY_TOKENS[reasoning.answerer]
    # A batch is tried that many times over.
    changes["deadline"] = reasoning.deadline * settings.traces.tries
    return loading.changed(settings, {f"reasoning.{name}": value for name, value in changes.items()})
