"""What each table of a run holds, and what its columns mean. `make docs` sets them beside the schemas."""

ROWS = {
    "answers": "answered sample. Every sample is here or in `failures/`, once",
    "utterances": "turn of a sample",
    "people": "box in a sample's last frame",
    "faces": "face, four times a second. It is empty without the faces stage",
    "looks": "look at another participant",
    "events": "span or moment that a temporal task found",
    "failures": "failed sample",
    "warnings": "doubt about a sample that did not fail, such as unheard speech or a cut-off file",
    "scores": "sample, with its gold labels and its verdict",
    "recordings": "recording of a labelling run",
    "transcripts": "turn of a labelled recording, once",
    "traces": "trace that a teacher's run kept",
    "attempts": "reply of a teacher, right or wrong",
}
"""By table: what one row is."""

COMMON = {
    "sample_id": "The sample. A labelled recording's own failures and warnings stand under its name.",
    "task": "The sample's task.",
    "scene": "The group of people.",
    "recording": "Its path below the folder that was labelled.",
    "start": "Seconds in the recording.",
    "end": "Seconds in the recording.",
    "speaker": "Null for a stranger, or somebody without a reference voice.",
    "participant": "Null for a stranger, or somebody without a reference image.",
    "text": "What is said or, of an event, its caption.",
    "words": "The turn's words, with their times.",
    "box": "xmin, ymin, xmax, ymax, from 0 to 1 on the upright picture.",
    "score": "How sure the stage is. It ranks rows, and is not calibrated.",
    "language": "Whisper's code for the language mostly spoken.",
    "stage": "Where it happened.",
    "players": "The `PlayerN` under which the model saw each participant.",
    "frames_dropped": "Frames left out so that the prompt would fit the context.",
    "attempt": "The reply's number for its sample, from 1.",
}
"""By column, wherever the table has no meaning of its own for it."""

OWN = {
    "answers": {
        "answer": "The participant who is meant. Null for a temporal task, and unless `outcome` is `answered`.",
        "confidence": "The answer's probability. The prior's is calibrated, and a model's is not.",
        "last_speaker": "Whose turn ends last.",
        "reasoning": "The model's trace.",
        "raw": "Its whole reply.",
        "outcome": "`answered`, `nobody` or `unparsed`.",
        "confidence_source": (
            "`direct` (scored straight after the prompt), `agreement` (of sampled replies) or `prior`. "
            "`direct+prior`, `agreement+prior` and `stated+prior` (an answer without scores) are pooled with the prior."
        ),
        "candidates": "The distribution that chose the answer. A null participant is nobody.",
        "model_answer": "The model's own answer.",
        "prior_answer": "The prior's own answer.",
        "means": "If nobody is meant, the kind, as in a corpus.",
    },
    "faces": {
        "time": "Seconds in the recording.",
        "speaking": "From 0 to 1, not calibrated. Motion without synchrony gives about 0.5, and a hidden mouth 0.27.",
    },
    "looks": {"participant": "Who looks.", "target": "At whom."},
    "events": {"score": "Of a highlight, from 0 to 4; of a summary's moment, from 1 to 5."},
    "failures": {"reason": "The cause, and the remedy if there is one."},
    "warnings": {"message": "The doubt."},
    "scores": {
        "split": "The sample's split.",
        "gold_answer": "The corpus's `answer`.",
        "gold_means": "The corpus's `means`.",
        "answer": "The run's, under the gold labels' names.",
        "correct": "Null without a gold label.",
        "cause": (
            "Of a wrong answer, the first that applies: `failed` (or unparsed), `wrong_last_speaker`, "
            "`referent_not_found` (no candidate, or missed in the speech or the boxes), `wrong_reasoning` (the cues "
            "passed those checks) or `undetermined` (there were none to check)."
        ),
        "outcome": "As in `answers/`, or `failed`.",
        "confidence": "As in `answers/`.",
        "extra": "The corpus's other columns.",
        "score": "A temporal sample's headline figure, from 0 to 1.",
        "figures": "All of its figures.",
        "meteor": "The METEOR scorer behind them.",
        "gold_digest": "Of its query and gold events, by which `mmsi compare` knows that two runs had the same.",
    },
    "recordings": {
        "video": "Where it lies.",
        "duration": "Seconds.",
        "failure": "Why it, or a part of it, failed. Its good parts still give questions.",
    },
    "traces": {
        "reply": "Its cue, think and answer blocks.",
        "answer": "The participant whom it names.",
        "utterances": "The turns that the teacher was shown.",
        "people": "The boxes that it was shown.",
    },
    "attempts": {
        "reply": "As it was written.",
        "answer": "The participant whom it names.",
        "outcome": "`kept`, `wrong` or `malformed`.",
        "reason": "What is wrong with its form.",
        "seed": "From which it was sampled.",
        "prompt_tokens": "Null if the endpoint does not say.",
        "reply_tokens": "With hidden thinking, if the server's total has it.",
    },
}
"""By table, and then by column."""


def of_column(table: str, column: str) -> str:
    """Raises KeyError for a column that has none."""
    return OWN.get(table, {}).get(column) or COMMON[column]
