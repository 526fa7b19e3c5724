"""A run keeps the defaults of the release that began it."""

import json
from pathlib import Path

import pytest

from mmsi.run import fingerprint
from mmsi.settings import loading, releases

RELEASED = json.loads(Path(__file__).with_name("defaults-of-format-1.json").read_text())


@pytest.mark.parametrize("profile", loading.PROFILES)
def test_every_default_that_has_changed_is_listed(profile):
    continued = loading.flatten(loading.load(profile, stored=RELEASED[profile]).model_dump(mode="json"))
    released = loading.flatten(RELEASED[profile])
    assert {key: continued[key] for key in released} == released


def test_a_new_default_stays_off_in_an_earlier_run_unless_the_user_asks(monkeypatch):
    monkeypatch.setitem(releases.EARLIER_DEFAULTS, "people.frames", (9,))
    begun = loading.load("portable", {"people.frames": 9})
    stored, was = begun.model_dump(mode="json"), fingerprint.fingerprints(["people"], begun, {})
    for overrides, changes in (({}, []), ({"people.frames": 2}, ["people.frames was 9, now 2"])):
        now = fingerprint.fingerprints(["people"], loading.load("portable", overrides, stored), {})
        assert fingerprint.differences(was, now) == changes
    assert loading.load("portable").people.frames != 9


def test_a_released_run_goes_on_detecting_people_in_every_frame():
    assert loading.load("portable", stored=RELEASED["portable"]).people.tracking == "detector"
    assert loading.load("portable").people.tracking == "pixels"
