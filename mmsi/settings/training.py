"""Settings of `mmsi train`."""

from mmsi.settings.base import Section


class TrainingSettings(Section):
    pass
