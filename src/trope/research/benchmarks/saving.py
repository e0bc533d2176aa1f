"""Saves a benchmark's results as JSON, Markdown and figures."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from trope.files import atomic_write
from trope.records import as_dict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1


class BenchmarkResults(Protocol):
    """A dataclass record that can also be rendered as Markdown."""

    def as_markdown(self) -> str: ...


def save_results(output_directory: Path, results: BenchmarkResults, **figures: "Figure") -> None:
    """Write `results.json`, `results.md` and one PNG for each figure, atomically.

    Args:
        output_directory: A new or empty directory.
        results: The benchmark's record. Its fields are the keys of `results.json`.
        **figures: Matplotlib figures, by file stem.

    Raises:
        TropeError: If the directory has content or cannot be written.
    """
    document = {"format_version": FORMAT_VERSION, **as_dict(results)}
    json_text = json.dumps(document, indent=1, ensure_ascii=False)
    with atomic_write(output_directory) as temporary_directory:
        temporary_directory.mkdir()
        (temporary_directory / "results.json").write_text(json_text, "utf-8")
        (temporary_directory / "results.md").write_text(results.as_markdown(), "utf-8")
        for stem, figure in figures.items():
            figure.savefig(temporary_directory / f"{stem}.png")
