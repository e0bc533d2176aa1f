"""A view of several loaded tables as one corpus."""

import logging
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from trope.data import labels
from trope.data.examples import load_ad_tables
from trope.data.paths import format_names
from trope.data.rows import normalize_column_name
from trope.data.sources import Columns, Entry
from trope.data.tables import Table, TableSources
from trope.data.text import detect_language
from trope.errors import TropeError
from trope.research.corpus.label_spellings import map_cells_to_labels

CORPUS_COLUMNS = Columns(text=("text", "sentence", "startphrase", "metaphor"))
BINARY_LABELS = frozenset("01")

logger = logging.getLogger("trope")


class Corpus:
    """The rows of one or more tables. Every list that it holds or returns has one item per row.

    Rows whose image is missing or unreadable are left out, and logged as a warning.

    Args:
        sources: Files, directories or in-memory tables. No label is required.

    Attributes:
        entries: Each row's image, text and other cells.
        identity_keys: The keys that a row shares with its repeats.
        table_indices: The position of each row's table.
    """

    def __init__(self, sources: TableSources) -> None:
        ad_tables, notes = load_ad_tables(sources, CORPUS_COLUMNS)
        for note in notes:
            logger.warning("%s", note)
        self._tables: list[Table] = []
        self.entries: list[Entry] = []
        self.identity_keys: list[list[bytes]] = []
        self.table_indices: list[int] = []
        for index, ad_table in enumerate(ad_tables):
            self._tables.append(ad_table.table)
            self.entries += ad_table.entries
            self.identity_keys += ad_table.identity_keys
            self.table_indices += [index] * len(ad_table.entries)

    @cached_property
    def table_names(self) -> list[str]:
        """The name of each row's table, numbered if several tables have the same name."""
        names = [table.path.name for table in self._tables]
        if len(set(names)) < len(names):
            names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
        return [names[index] for index in self.table_indices]

    @cached_property
    def cultures(self) -> list[str]:
        """Each row's `culture` cell, or else the language of its text."""
        cells = self.get_column("culture", required=False)
        return [
            labels.canonicalize_label("culture", cell) or detect_language(entry.text or "")
            for cell, entry in zip(cells, self.entries, strict=True)
        ]

    @cached_property
    def splits(self) -> list[str | None]:
        """Each row's split, or None."""
        return [split for table in self._tables for split in labels.parse_split_labels(table)]

    def get_column(self, name: str, required: bool = True) -> list[str]:
        """Return a column's cells as text, with "" in the rows of a table that lacks it.

        Raises:
            TropeError: If `required` and no table has the column.
        """
        columns = [table.get_column(normalize_column_name(name)) for table in self._tables]
        if required and not any(columns):
            raise TropeError(f"There is no column {name!r}. Name one that the table has.")
        cells: list[str] = []
        for table, column in zip(self._tables, columns, strict=True):
            cells += column or [""] * len(table.rows)
        return cells

    def get_labels(self, column: str, required: bool = True) -> list[str]:
        """Return a column with one spelling for each label, and "" where it is missing."""
        cells = self.get_column(column, required)
        label_by_cell = map_cells_to_labels(column, set(cells), merge_synonyms=True)
        return [label_by_cell[cell] for cell in cells]

    def log_unlabeled_rows(self, column: str, row_labels: Sequence[str]) -> None:
        """Warn of the rows that lack a label in `column`, such as a spreadsheet's row of totals."""
        is_binary = normalize_column_name(column) == "metaphor"
        locations = [(table.path.name, line) for table in self._tables for line in table.lines]
        unlabeled_rows = []
        for (table_name, line), label in zip(locations, row_labels, strict=True):
            if not label or (is_binary and label not in BINARY_LABELS):
                unlabeled_rows.append(f"{table_name} line {line}")
        if unlabeled_rows:
            logger.warning(
                "The label %r is missing or invalid in %s of %s rows: %s.",
                column,
                f"{len(unlabeled_rows):,}",
                f"{len(row_labels):,}",
                format_names(unlabeled_rows),
            )

    def parse_metaphor_labels(self) -> list[int]:
        """Return 1 or 0 for each row, or raise `TropeError` for a missing or invalid label."""
        return [label for table in self._tables for label in labels.parse_metaphor_labels(table)]

    def parse_sentiment_labels(self) -> list[int]:
        """Return each row's index into `SENTIMENTS`, or `labels.UNKNOWN`."""
        sentiments: list[int] = []
        for table in self._tables:
            table_sentiments, _ = labels.parse_sentiment_labels(table)
            sentiments += table_sentiments
        return sentiments

    def find_metaphor_column(self) -> str | None:
        """Return the first metaphor column that holds binary labels instead of sentences."""
        for column in labels.METAPHOR_COLUMNS:
            if not BINARY_LABELS.isdisjoint(self.get_labels(column, required=False)):
                return column
        return None

    def find_groups(self, column: str | None = None) -> np.ndarray:
        """Return group ids, shared by rows connected by an image, a text or a `column` value."""
        # Imported here, so that `filter_corpus` does not import scikit-learn.
        from trope.data.splits import find_connected_groups

        if not column:
            return find_connected_groups(self.identity_keys)
        linking_keys: list[list[bytes | str]] = []
        for keys, value in zip(self.identity_keys, self.get_column(column), strict=True):
            linking_keys.append([*keys, value] if value else [*keys])
        return find_connected_groups(linking_keys)


def require_few_classes(column: str, column_labels: Iterable[str], max_count: int) -> None:
    """Raise `TropeError` if the label column `column` has over `max_count` distinct values."""
    class_count = len(set(column_labels))
    if class_count > max_count:
        raise TropeError(
            f"The column {column!r} has {class_count:,} values."
            f" Give `label` a column with at most {max_count} classes."
        )
