"""Temporal corpora and predictions, made up or from beside the checkout."""

import pytest

from tests.support.shared_data import SHARED


def shared_temporal(name):
    path = SHARED / "temporal" / name
    if not path.exists():
        pytest.skip(f"{name} is not in {SHARED / 'temporal'}")
    return path
