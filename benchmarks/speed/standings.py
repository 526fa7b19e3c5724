"""The figures of each way through the workload, and of one against another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchmarks.speed.entrant import Outcome
from mmsi.metrics.attribution import Attribution
from mmsi.metrics.scores import CueSource
from mmsi.records import Sample

_STAGES = ("decode", "asr", "speaker", "people", "reasoning")
_CUES = {  # With the sign of a gain.
    "word_speaker_accuracy": ("words to the right speaker, %", 1),
    "box_recall": ("people boxed and named, %", 1),
    "word_error_rate": ("word error rate, %", -1),
}
_SPEEDUPS = {"product": "speedup", "float32": "float32_speedup", "cascade": "cascade_speedup"}
_FIGURES = (
    *_SPEEDUPS.values(),
    *("cascade_asked", "efficiency", "accuracy_change", "lead_over_recipe"),
    *("peak_gigabytes", "start_up", "answers_agreeing"),
)


@dataclass(frozen=True, slots=True)
class Standing:
    outcome: Outcome
    seconds: float
    start_up: float | None
    megabytes: float
    first_sample: float | None = None  # The seconds of a run that has no other.

    @property
    def steady_rate(self) -> float | None:
        """Samples a second, of those after the first. None if they are too few to show in the time."""
        if self.first_sample is None or self.seconds <= self.first_sample:
            return None
        return (len(self.outcome.results) - 1) / (self.seconds - self.first_sample)

    @property
    def asked(self) -> int:
        """How many samples the model answered."""
        return sum(bool(one.answer and one.answer.confidence_source != "prior") for one in self.outcome.results)

    def accuracy(self, samples: Sequence[Sample]) -> dict[str, float | None]:
        attribution = Attribution(CueSource("tools", verbal=True, nonverbal=True), None)
        found = {result.sample_id: result.cues for result in self.outcome.results}
        for sample in samples:
            attribution.add(sample.gold, found[sample.clip.sample_id])
        return {name: attribution.figures()[name]["percent"] for name in _CUES}

    def agreement(self, other: "Standing") -> int:
        """How many samples both give the same answer to."""
        ours, theirs = (
            {(result.sample_id, result.answer.answer) for result in one.outcome.results if result.answer}
            for one in (self, other)
        )
        return len(ours & theirs)


def verdict(
    standings: Mapping[str, Standing], samples: Sequence[Sample], word_errors: tuple[float, float] | None = None
) -> dict[str, float | None]:
    """A figure is null if a part that it needs was left out.

    `word_errors` are the product's and float32's rates on more speech, which then replace those on the samples.
    """
    figures: dict[str, float | None] = dict.fromkeys(_FIGURES)
    product, recipe = standings.get("product"), standings.get("recipe")
    for part, name in _SPEEDUPS.items():
        if recipe and part in standings:
            figures[name] = recipe.seconds / standings[part].seconds
    if cascade := standings.get("cascade"):
        figures["cascade_asked"] = 100 * cascade.asked / len(samples)
    if product:
        ours = product.accuracy(samples)
        figures |= {"peak_gigabytes": product.megabytes / 1024, "start_up": product.start_up}
        if recipe:
            figures["lead_over_recipe"] = accuracy_change(ours, recipe.accuracy(samples))
        if (operators := standings.get("operators")) and product.steady_rate and operators.steady_rate:
            figures["efficiency"] = product.steady_rate / operators.steady_rate
        if exact := standings.get("float32"):
            both = [ours, exact.accuracy(samples)]
            for own, rate in zip(both, word_errors or (), strict=False):
                own["word_error_rate"] = rate
            figures |= {"accuracy_change": accuracy_change(*both), "answers_agreeing": product.agreement(exact)}
    return {name: value and round(value, 2) for name, value in figures.items()}


def accuracy_change(ours: Mapping[str, float | None], exact: Mapping[str, float | None]) -> float | None:
    """The worst change, in points. None without gold cues."""
    pairs = [(ours[name], exact[name], sign) for name, (_, sign) in _CUES.items()]
    return min((sign * (now - was) for now, was, sign in pairs if now is not None and was is not None), default=None)


def table(standings: Mapping[str, Standing], samples: Sequence[Sample]) -> str:
    columns = {name: _column(one, samples, standings.get("product")) for name, one in standings.items()}
    lines = [f"{'':<32}" + "".join(f"{name:>12}" for name in columns)]
    for title in next(iter(columns.values()), ()):
        cells = ("-" if (value := column[title]) is None else f"{value:.4g}" for column in columns.values())
        lines.append(f"{title:<32}" + "".join(f"{cell:>12}" for cell in cells))
    return "\n".join(lines)


def _column(one: Standing, samples: Sequence[Sample], product: Standing | None) -> dict[str, float | None]:
    stages = one.outcome.stages
    return {
        "seconds": round(one.seconds, 1),
        "samples a second": round(len(samples) / one.seconds, 3),
        "  in steady state": one.steady_rate and round(one.steady_rate, 3),
        "start-up, s": one.start_up and round(one.start_up, 1),
        "peak memory, GB": round(one.megabytes / 1024, 1),
        **{f"{stage}, s": round(stages[stage], 1) if stage in stages else None for stage in _STAGES},
        **{_CUES[name][0]: value for name, value in one.accuracy(samples).items()},
        f"the product's answer, of {len(samples)}": one.agreement(product) if product else None,
    }
