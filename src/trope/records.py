"""The base class of result records, and their conversion to dicts, HTML and DataFrames."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from html import escape
from typing import TYPE_CHECKING, Any, TypeVar

from trope.errors import ModelError, TropeError

if TYPE_CHECKING:
    import pandas

ResultT = TypeVar("ResultT")

FIELDS_OMITTED_IF_EMPTY = ("error", "page")
MAX_DISPLAYED_ITEMS = 20


class Record:
    """A result, which a notebook displays as a table."""

    def _repr_html_(self) -> str:
        return _render_html(as_dict(self))


@dataclass(frozen=True)
class Failure(Record):
    """The result for an input that failed, so that the rest of a list is not lost.

    Attributes:
        text: The input's text, if it has one.
        error: The cause and the fix, in one line.
        reading: The `Reading`, if only image generation failed.
        image: The path of the input image, if it has one.
        page: The page of `image`, from 1, if that has several.
        is_model_error: Whether a model is at fault, so that the same input can succeed later.
    """

    text: str | None
    error: str
    reading: Any = None
    image: str | None = None
    page: int | None = None
    is_model_error: bool = field(default=False, repr=False, compare=False)


def unwrap_single_result(results: Iterable[ResultT | Failure]) -> ResultT:
    """Return the only result in `results`.

    Raises:
        ModelError: That result is a `Failure` for which a model is at fault.
        TropeError: That result has any other `error`.
    """
    (result,) = results
    if isinstance(result, Failure) and result.is_model_error:
        raise ModelError(result.error)
    error = getattr(result, "error", None)
    if error:
        raise TropeError(error)
    assert not isinstance(result, Failure)
    return result


def as_dict(record: Any) -> dict[str, Any]:
    """Convert a result to the dict that the command prints as JSON.

    Args:
        record: Any result of trope, such as a `Detection`, a `Reading` or a `Failure`.

    Returns:
        The fields as JSON-compatible values. Pixels are omitted, and so are `error` and `page`
        unless they are set.
    """
    values = {item.name: getattr(record, item.name) for item in fields(record) if item.repr}
    if isinstance(record, Failure):
        reading = values.pop("reading")
        if reading:
            values = as_dict(reading) | values
    return {
        name: _convert_to_builtin(value)
        for name, value in values.items()
        if value or name not in FIELDS_OMITTED_IF_EMPTY
    }


def to_dataframe(results: Any) -> "pandas.DataFrame":
    """Convert results to a pandas DataFrame with one row each, in order.

    Args:
        results: One record or an iterable of them, such as what `detect`, `explain` or
            `illustrate` returns, or the dicts that `batch` passes to `on_row`.

    Returns:
        The columns that `as_dict` gives. If any row is a `Failure`, there is an `error` column, and
        that row's results are missing values. Boolean and integer columns with missing values have
        pandas' nullable types.

    Raises:
        TropeError: pandas is not installed.
    """
    try:
        import pandas
    except ModuleNotFoundError:
        raise TropeError("to_dataframe needs pandas. Run `pip install pandas`.") from None

    if isinstance(results, Mapping) or not isinstance(results, Iterable):
        results = [results]
    rows = [result if isinstance(result, Mapping) else as_dict(result) for result in results]
    successes_first = sorted(rows, key=lambda row: "error" in row)
    columns = {}
    for name in dict.fromkeys(name for row in successes_first for name in row):
        cells = [row.get(name) for row in rows]
        columns[name] = pandas.Series(cells, dtype=_get_nullable_dtype(cells))
    return pandas.DataFrame(columns)


def _get_nullable_dtype(cells: list[Any]) -> str | None:
    """Prevent pandas from converting booleans to objects and integers to floats."""
    cell_types = set(map(type, cells))
    if cell_types == {bool, type(None)}:
        return "boolean"
    if cell_types == {int, type(None)}:
        return "Int64"
    return None


def _convert_to_builtin(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_convert_to_builtin(item) for item in value]
    if isinstance(value, dict):
        return {key: _convert_to_builtin(item) for key, item in value.items()}
    return as_dict(value) if is_dataclass(value) else value


def _render_html(value: Any) -> str:
    if isinstance(value, dict):
        return _render_html_table(value)
    if isinstance(value, list):
        return _render_html_list(value)
    text = f"{value:.4g}" if isinstance(value, float) else escape(str(value))
    # Otherwise MathJax typesets the text between two prices.
    return text.replace("$", "<span>$</span>")


def _render_html_table(values: dict[str, Any]) -> str:
    rows = [
        f"<tr><th>{escape(str(name))}</th><td>{_render_html(value)}</td></tr>"
        for name, value in values.items()
        if value not in (None, "", [], {})
    ]
    return f"<table>{''.join(rows)}</table>"


def _render_html_list(items: list[Any]) -> str:
    first_item = items[0] if items else None
    if isinstance(first_item, list) and first_item and isinstance(first_item[0], float):
        return f"{len(items)} × {len(first_item)} values"  # A matrix, such as `heat_map`.
    separator = "" if isinstance(first_item, dict) else ", "
    html = separator.join(map(_render_html, items[:MAX_DISPLAYED_ITEMS]))
    hidden_count = len(items) - MAX_DISPLAYED_ITEMS
    return f"{html} and {hidden_count:,} more" if hidden_count > 0 else html
