"""Reads long-format rating tables: one row for each item and annotator."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from trope.data.columnar import Column, concatenate_columns, read_column_tables
from trope.data.rows import create_missing_column_error, is_missing_value, normalize_column_name
from trope.data.tables import TableSources
from trope.errors import TropeError
from trope.research.corpus.label_spellings import (
    ASCII_PUNCTUATION,
    canonicalize_cell,
    map_cells_to_labels,
)

ITEM_COLUMNS = ("item", "itemid")
ANNOTATOR_COLUMNS = ("annotator", "rater", "participant")
COMMENT_COLUMNS = ("note", "notes", "comment", "comments", "remark", "remarks")
NON_LABEL_COLUMNS = frozenset(
    (*ITEM_COLUMNS, *ANNOTATOR_COLUMNS, *COMMENT_COLUMNS, "image", "page", "text", "time", "shown")
)


@dataclass(frozen=True, kw_only=True)
class Ratings:
    """The ratings in one column, without the missing ones.

    Attributes:
        items: The identifier of each item, also of those without a rating.
        labels: Each distinct label, in its normalized spelling.
        spellings: The most frequent spelling of each of `labels`.
        counts: How many annotators gave each (item, label). It is sparse, as free text has
            thousands of labels.
        annotator_count: The number of annotators with at least one rating.
    """

    items: list[str]
    labels: list[str]
    spellings: list[str]
    counts: sparse.csr_array
    annotator_count: int


class RatingTables:
    """One or more rating tables, read as one.

    Args:
        sources: Files or in-memory tables with an item and an annotator in every row.

    Attributes:
        column_titles: Each column's title as the tables spell it, by normalized name.
    """

    def __init__(self, sources: TableSources) -> None:
        self._tables = read_column_tables(sources, (*ITEM_COLUMNS, *ANNOTATOR_COLUMNS))
        self.column_titles = {
            normalize_column_name(title): title for table in self._tables for title in table.titles
        }
        item_cells = self._require_column(ITEM_COLUMNS)
        # Rows marked `NaN` must not count as ratings of one item.
        for index, cell in enumerate(item_cells.values):
            if not cell.isdigit() and is_missing_value(cell):
                location = self._locate_value(item_cells, index)
                raise TropeError(f"{location}: the item is {cell!r}. Fill it in.")
        self._items = item_cells.map_values(_normalize_item)
        self._annotator_cells = self._require_column(ANNOTATOR_COLUMNS)
        self._annotator_ids = self._annotator_cells.map_values(_normalize_annotator).indices

    def select_label_columns(self, requested_columns: Sequence[str]) -> list[str]:
        """Return the normalized names of `requested_columns`, or else of every label column.

        Raises:
            TropeError: If a requested column does not exist.
        """
        if isinstance(requested_columns, str):
            requested_columns = [requested_columns]
        for title in requested_columns:
            if normalize_column_name(title) not in self.column_titles:
                raise TropeError(f"There is no column {title!r}. Name one that the table has.")
        if requested_columns:
            return list(dict.fromkeys(map(normalize_column_name, requested_columns)))
        return [
            column
            for column in self.column_titles
            if column not in NON_LABEL_COLUMNS and not column.startswith("unnamed")
        ]

    def get_ratings(self, column: str, *, merge_synonyms: bool = False) -> Ratings:
        """Return the ratings in one column, without the missing ones.

        Args:
            column: A normalized column name.
            merge_synonyms: Give `1`, `TRUE` and `yes` one label, and so on. Leave it off where
                the cells are names.

        Raises:
            TropeError: If an annotator gave one item two different labels.
        """
        cells = self._get_column((column,)).map_values(str)  # merges the tables' equal cells
        label_by_cell = map_cells_to_labels(column, set(cells.values), merge_synonyms)
        labels, label_ids = cells.map_values(label_by_cell.__getitem__)
        has_label = np.array([bool(label) for label in labels])
        rows = self._drop_repeated_ratings(column, np.flatnonzero(has_label[label_ids]), label_ids)
        counts = sparse.csr_array(
            (np.ones(len(rows)), (self._items.indices[rows], label_ids[rows])),
            shape=(len(self._items.values), len(labels)),
        )
        spellings: dict[str, str] = {}
        for index in np.argsort(-np.bincount(cells.indices), kind="stable"):
            spellings.setdefault(label_by_cell[cells.values[index]], cells.values[index])
        return Ratings(
            items=self._items.values,
            labels=list(filter(None, labels)),
            spellings=[spellings[label] for label in labels if label],
            counts=counts[:, has_label],
            annotator_count=int(np.count_nonzero(np.bincount(self._annotator_ids[rows]))),
        )

    def _get_column(self, names: tuple[str, ...]) -> Column:
        """Return the cells of all tables, with "" in the rows of a table that lacks the column."""
        columns = []
        for table in self._tables:
            column = table.get_column(names)
            columns.append(column or Column([""], np.zeros(len(table.lines), int)))
        return concatenate_columns(columns)

    def _require_column(self, names: tuple[str, ...]) -> Column:
        for table in self._tables:
            if set(names).isdisjoint(map(normalize_column_name, table.titles)):
                raise create_missing_column_error(table.path, names, table.titles)
        column = self._get_column(names)
        if "" in column.values:
            location = self._locate_value(column, column.values.index(""))
            raise TropeError(f"{location}: the {names[0]} is missing. Fill it in.")
        return column

    def _drop_repeated_ratings(
        self, column: str, rows: np.ndarray, label_ids: np.ndarray
    ) -> np.ndarray:
        """Return the first of `rows` for each item and annotator, whose other rows must agree."""
        items, item_ids = self._items
        pair_ids = self._annotator_ids[rows] * len(items) + item_ids[rows]
        _, first_indices, inverse = np.unique(pair_ids, return_index=True, return_inverse=True)
        first_rows = rows[first_indices]
        conflicting_rows = rows[label_ids[rows] != label_ids[first_rows][inverse]]
        if len(conflicting_rows):
            row = conflicting_rows[0]
            annotators, annotator_ids = self._annotator_cells
            raise TropeError(
                f"{self._locate_row(row)}: {annotators[annotator_ids[row]]} gave item"
                f" {items[item_ids[row]]} another {column} before. Keep one."
            )
        return first_rows

    def _locate_value(self, column: Column, value_index: int) -> str:
        return self._locate_row(int(np.argmax(column.indices == value_index)))

    def _locate_row(self, row: int) -> str:
        locations = [(table.path, line) for table in self._tables for line in table.lines]
        path, line = locations[row]
        return f"{path}, line {line}"


def _normalize_annotator(cell: str) -> str:
    return canonicalize_cell("", cell)


def _normalize_item(cell: str) -> str:
    """Return an item's identifier. One annotator's spreadsheet may write 12 as 12.0."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(ASCII_PUNCTUATION)
    integer_part = cell.removesuffix(".0")
    return integer_part if integer_part.isdigit() else cell
