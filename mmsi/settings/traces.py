"""Settings of `mmsi traces`."""

from pydantic import Field

from mmsi.settings.base import Section


class TracesSettings(Section):
    tries: int = Field(default=10, ge=1)
    """The most replies that the teacher writes for one sample."""
