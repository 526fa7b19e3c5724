"""Settings of the temporal tasks."""

from mmsi.settings.base import Section


class TemporalSettings(Section):
    pass
