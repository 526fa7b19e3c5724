"""Settings of the TimeChat model."""

from mmsi.settings.base import Section


class TimeChatSettings(Section):
    pass
