"""Tests that need a download or a program skip without it, except in CI, where they fail."""

import os

import pytest

from trope import TropeError
from trope.models import hub

SMALL_CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"


def require_resource(is_present, description):
    if not is_present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {description}")


def require_model(name):
    try:
        hub.get_revision(name, "")
    except TropeError as error:
        require_resource(False, error)
    return name
