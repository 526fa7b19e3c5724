"""Settings of `mmsi label`."""

from mmsi.settings.base import Section


class LabellingSettings(Section):
    pass
