"""Settings of `mmsi serve`."""

from mmsi.settings.base import Section


class ServeSettings(Section):
    pass
