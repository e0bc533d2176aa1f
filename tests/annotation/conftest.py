import pytest

from trope.research.annotation.store import AnnotationStore


@pytest.fixture
def store(tmp_path):
    return AnnotationStore(tmp_path / "answers.sqlite")
