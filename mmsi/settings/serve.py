"""Settings of `mmsi serve`."""

from pydantic import Field

from mmsi.settings.base import Section


class ServeSettings(Section):
    max_upload_mb: float = Field(default=100, gt=0)
    """The size of one request, with all its files, in millions of bytes."""
    max_clip_seconds: float = Field(default=120, gt=0)
    """The length of a clip, and of each reference voice."""
    max_requests: int = Field(default=8, ge=1)
    """Requests that may be uploading, waiting or running at one time."""
    upload_deadline: float = Field(default=120, gt=0)
    """Seconds allowed for sending one request."""
