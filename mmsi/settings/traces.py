"""Settings of `mmsi traces`."""

from mmsi.settings.base import Section


class TracesSettings(Section):
    pass
