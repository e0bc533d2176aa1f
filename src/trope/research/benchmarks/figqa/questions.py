"""The layout of Fig-QA (Liu et al. 2022): its questions and their commonsense categories."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trope.data import labels
from trope.data.paths import is_directory
from trope.data.table_file import to_table_file
from trope.data.tables import Table, TableSource, find_table_files, read_table
from trope.data.text import normalize_sentence, normalize_text
from trope.errors import TropeError

COLUMNS = ("startphrase", "ending1", "ending2")
CATEGORIES = {"obj": "objects", "vis": "visual", "soc": "social", "cul": "cultural"}
TRAINING_TABLES = {"S": "train_s", "L": "train", "XL": "train_xl"}
DEV_TABLE = "dev"
CATEGORY_TABLE = "dev_categories"
SENTENCE_TERMINATORS = tuple(".!?。！？")

FigQASource = TableSource | Mapping[str, TableSource]


@dataclass(frozen=True)
class Question:
    """A metaphor and two candidate meanings.

    Attributes:
        metaphor: the figurative sentence.
        endings: the two literal sentences.
        label: the index of the correct ending.
    """

    metaphor: str
    endings: tuple[str, str]
    label: int

    @property
    def correct_ending(self) -> str:
        """The ending that the metaphor means."""
        return self.endings[self.label]


class FigQADataset:
    """Fig-QA's tables by name. Each is read on request.

    Args:
        source: a directory of files named like Fig-QA's, a mapping from those names to tables,
            or the `dev` table alone.
    """

    def __init__(self, source: FigQASource) -> None:
        self._sources: dict[str, Any] = {}
        if isinstance(source, str | os.PathLike) and is_directory(source):
            for path in find_table_files(Path(source)):
                self._sources.setdefault(path.stem.lower(), to_table_file(source).with_path(path))
        elif isinstance(source, Mapping) and COLUMNS[0] not in source:
            self._sources.update(source)
        else:
            self._sources[DEV_TABLE] = source

    def read_questions(self, table_name: str) -> list[Question]:
        """Read `DEV_TABLE` or one of `TRAINING_TABLES`.

        Raises:
            TropeError: if the table, a column or a cell is missing, or a label is not 0 or 1.
        """
        if table_name not in self._sources:
            raise TropeError(
                f"The data has no {table_name!r} table. Give a directory with {table_name}.csv,"
                " laid out like Fig-QA's."
            )
        table = self._read_table(table_name)
        label_cells = table.require_column("labels", "label")
        parsed_labels = labels.parse_labels(
            table, label_cells, {"0": 0, "1": 1}, "label", "0 for ending1, or 1"
        )
        columns = [map(_add_full_stop, table.require_column(name)) for name in COLUMNS]
        questions = []
        for metaphor, first, second, label in zip(*columns, parsed_labels, strict=True):
            questions.append(Question(metaphor, (first, second), label))
        return questions

    def read_categories(self) -> dict[str, set[str]]:
        """Return each category's metaphors after `normalize_text`, or {} without that table."""
        if CATEGORY_TABLE not in self._sources:
            return {}
        table = self._read_table(CATEGORY_TABLE)
        metaphors = table.require_column("startphrase")
        categories: dict[str, set[str]] = {}
        for column_name, category in CATEGORIES.items():
            cells = table.get_column(column_name)
            if cells is None:
                continue
            categories[category] = set()
            for metaphor, cell in zip(metaphors, cells, strict=True):
                if labels.normalize_label(cell) == "1":
                    categories[category].add(normalize_text(metaphor))
        return categories

    def _read_table(self, table_name: str) -> Table:
        return read_table(self._sources[table_name], COLUMNS)


def _add_full_stop(text: str) -> str:
    """Only some sentences end in a full stop, which would bias their likelihoods."""
    sentence = normalize_sentence(text)
    return sentence if sentence.endswith(SENTENCE_TERMINATORS) else f"{sentence}."
