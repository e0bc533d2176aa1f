"""The keys of `results.json`, against files that version 0.2.0 wrote."""

import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

import trope
from trope.research.benchmarks.saving import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures" / "v0_2_0" / "results"


def find_record_type(annotation):
    """Return the dataclass inside an annotation such as `tuple[Score, ...] | None`, if any."""
    if is_dataclass(annotation):
        return annotation
    return next(filter(None, map(find_record_type, get_args(annotation))), None)


def iter_missing_keys(stored_value, annotation):
    """Yield the keys of a stored JSON value that a value of this type would not be saved with."""
    record_type = find_record_type(annotation)
    if record_type is None or stored_value is None:
        return
    if isinstance(stored_value, list):
        for item in stored_value:
            yield from iter_missing_keys(item, record_type)
    elif annotation is not record_type and record_type not in get_args(annotation)[:1]:
        yield from iter_missing_keys(list(stored_value.values()), record_type)  # dict[str, Record]
    else:
        saved_keys = {field.name for field in fields(record_type) if field.repr}
        for key, value in stored_value.items():
            if key in saved_keys:
                yield from iter_missing_keys(value, get_type_hints(record_type)[key])
            else:
                yield f"{record_type.__name__}.{key}"


@pytest.mark.parametrize("benchmark_name", ["figqa", "retrieval", "multimm"])
def test_results_keep_every_key_that_version_0_2_0_stored(benchmark_name):
    stored = json.loads((FIXTURES / f"{benchmark_name}.json").read_text("utf-8"))
    assert stored.pop("format_version") == FORMAT_VERSION
    results_type = get_type_hints(getattr(trope, benchmark_name))["return"]
    assert is_dataclass(results_type)
    assert list(iter_missing_keys(stored, results_type)) == []
