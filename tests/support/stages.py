"""Running a built-in stage with another operator."""

from dataclasses import replace
from unittest import mock

from mmsi.stages.builtin import BUILT_IN


def operators_replaced(**operators):
    return mock.patch.dict(BUILT_IN, {name: replace(BUILT_IN[name], operator=each) for name, each in operators.items()})


def replace_operator(monkeypatch, stage, operator):
    monkeypatch.setitem(BUILT_IN, stage, replace(BUILT_IN[stage], operator=operator))
