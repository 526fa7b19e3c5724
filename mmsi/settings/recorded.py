"""The settings that a stored run was made with."""

from collections.abc import Mapping
from typing import Any

from mmsi.settings import Settings, loading
from mmsi.settings.releases import defaults_of_run


def of_run(stored: Mapping[str, Any], *prefixes: str) -> Settings:
    """Only the keys with these prefixes, so that neither the run's profile nor its plug-ins need be there."""
    used = loading.flatten(stored)
    own = {key: value for key, value in (defaults_of_run(used) | used).items() if key.startswith(prefixes)}
    return loading.changed(Settings(), own)
