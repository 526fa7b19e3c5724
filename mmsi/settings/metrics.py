"""Settings of scoring."""

from typing import Literal

from pydantic import Field

from mmsi.settings.base import Section


class MetricsSettings(Section):
    sentence_model: str | None = Field(
        default="Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9", min_length=1
    )
    """The ONNX sentence embedding that matches utterances for verbal attribution; null leaves that figure out."""
    meteor: Literal["auto", "java", "substitute"] = "auto"
    """What computes METEOR and SODA_c. `auto` is the Java program where it is installed, and else the substitute."""
