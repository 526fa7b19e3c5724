"""Settings of `mmsi label`: the words that make a turn a question."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from mmsi.settings.base import Section


def _listed(value: object) -> object:
    return [word for word in map(str.strip, value.split(",")) if word] if isinstance(value, str) else value


Words = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class LabellingSettings(Section):
    language: str = Field(default="en", pattern=r"^[a-z]{2,3}$")
    """Whisper's code for the language of these lists. Turns in any other give no questions."""
    second_person: Words = ("you", "your", "yours", "yourself")
    """A turn with one of these gives an STI question."""
    third_person: Words = ("he", "him", "his", "himself", "she", "her", "hers", "herself")
    """Each of these gives a PCR question."""
    fillers: Words = ("you know", "you see", "mind you", "if you will", "there you go")
    """Phrases whose words give no question."""
    literal_after: Words = (
        *("do", "don't", "did", "didn't", "can", "can't", "could", "couldn't"),
        *("will", "would", "should", "as", "if", "when", "let", "what"),
    )
    """Straight after one of these, such a phrase is no filler, as in "do you know"."""
    literal_before: Words = (
        *("the", "a", "that", "this", "it", "me", "my", "him", "his", "her", "us", "them"),
        *("who", "where", "why", "how", "about", "nothing", "anything"),
    )
    """Straight before one of these, it is no filler either, as in "you know the rules"."""

    @model_validator(mode="after")
    def _lists_suit_language(self) -> Self:
        if self.language != "en" and not {"second_person", "third_person"} <= self.model_fields_set:
            raise ValueError("the default words are English, so also set labelling.second_person and third_person")
        return self
