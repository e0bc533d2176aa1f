"""The types of an output table's columns."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime

from trope.data.rows import Row

Schema = Mapping[str, type]
"""The type of each column. One that a format cannot store, such as `list`, is written as text."""

HEAT_MAP_COLUMN = "heat_map"
MAX_EXACT_FLOAT_INTEGER = 2**53
MAX_INT64 = 2**63 - 1


class Matrix:
    """The column type of lists of lists of floats."""


class LargeInteger:
    """The cell type of integers that fit in 64 bits, but that a float would round."""


RESULT_TYPES: dict[str, type] = {
    **dict.fromkeys(["metaphor", "true_metaphor", "uncertain", "literal"], bool),
    **dict.fromkeys(["binding", "keep_vehicle", "passed"], bool),
    **dict.fromkeys(["page", "steps", "seed"], int),
    **dict.fromkeys(["metaphor_probability", "picture_weight", "words_weight"], float),
    **dict.fromkeys(["guidance", "score"], float),
    HEAT_MAP_COLUMN: Matrix,
}
"""The fields of result records that are not text."""


def get_storable_type(cell: object) -> type:
    """Return the type in which `cell` can be stored without loss, for `resolve_column_type`."""
    if isinstance(cell, int) and abs(cell) > MAX_EXACT_FLOAT_INTEGER:
        return LargeInteger if abs(cell) <= MAX_INT64 else str
    if isinstance(cell, datetime) and cell.tzinfo:
        return str
    if isinstance(cell, list | tuple) and cell and all(map(_is_float_list, cell)):
        return Matrix
    return type(cell)


def _is_float_list(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, float) for item in value)


def resolve_column_type(cell_types: set[type]) -> type:
    """Return the type that holds all of a column's `get_storable_type`s without loss."""
    value_types = cell_types - {type(None)}
    if value_types and value_types <= {int, LargeInteger}:
        return int
    if value_types == {int, float}:
        return float
    if value_types == {date, datetime}:
        return datetime
    return value_types.pop() if len(value_types) == 1 else str


def infer_schema(rows: Sequence[Row], columns: Iterable[str] = ()) -> Schema:
    """Return the type of each of `columns`, and then of each other column in `rows`."""
    cell_types: dict[str, set[type]] = {name: set() for name in columns}
    for row in rows:
        for name, cell in row.items():
            cell_types.setdefault(name, set()).add(get_storable_type(cell))
    return {name: resolve_column_type(types) for name, types in cell_types.items()}
