"""Parsing the labels of a table in the spellings that people use."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal

from trope.config import CULTURES
from trope.data.rows import is_missing_value, normalize_column_name
from trope.data.tables import Table
from trope.errors import TropeError

Sentiment = Literal["negative", "neutral", "positive"]
SENTIMENTS: tuple[Sentiment, ...] = ("negative", "neutral", "positive")
UNKNOWN = -1
"""The index of a sentiment that is not given."""


def _index_spellings(*classes: str) -> dict[str, int]:
    """Map each space-separated spelling in each of `classes` to the index of its class."""
    indices = {}
    for index, spellings in enumerate(classes):
        indices.update(dict.fromkeys(spellings.split(), index))
    return indices


METAPHOR = _index_spellings(
    "0 no n false f literal nonmetaphor nonmetaphorical nometaphor notmetaphor 否 字面 非隐喻",
    "1 yes y true t metaphor metaphoric metaphorical figurative 是 隐喻",
)
SENTIMENT = {"": UNKNOWN} | _index_spellings(
    "-1 negative neg 消极 负面", "0 neutral neu 中性 中立", "1 positive pos 积极 正面"
)
EMOTION = {"": UNKNOWN, "surprise": UNKNOWN} | _index_spellings(
    "anger fear hate sorrow sadness disgust", "neutral", "happiness love joy"
)
SPLITS = ("train", "validation", "test")
SPLIT_SPELLINGS = _index_spellings("train training", "val valid validation dev", "test testing")
CULTURE_SPELLINGS = _index_spellings("en english", "cn zh chinese 中文")
METAPHOR_COLUMNS = ("metaphor", "metaphoroccurrence", "ismetaphor", "label")
SENTIMENT_COLUMNS = ("sentiment", "sentimentcategory", "polarity")
GENERIC_FILE_NAME_WORDS = frozenset(
    [*SPLIT_SPELLINGS, *CULTURE_SPELLINGS, "ad", "ads", "all", "corpus", "data", "multimm", "set"]
)


def parse_metaphor_labels(table: Table) -> list[int]:
    """Return 1 for each metaphorical row and 0 for each literal one.

    Raises:
        TropeError: The column is absent, or a label is missing or unknown.
    """
    cells = table.get_column(*METAPHOR_COLUMNS)
    if cells is None:
        raise TropeError(
            f"{table.path} has no 'metaphor' column. Add one, with 1 or 0 in each row."
        )
    valid_values = "1 or 0, yes or no, metaphor or literal"
    return parse_labels(table, cells, METAPHOR, "metaphor label", valid_values)


def parse_sentiment_labels(table: Table) -> tuple[list[int], bool]:
    """Return each row's index into `SENTIMENTS`, or `UNKNOWN`.

    Returns:
        The indices, and whether they are derived from an `emotion` column such as MET-Meme's.

    Raises:
        TropeError: A label is unknown.
    """
    if cells := table.get_column(*SENTIMENT_COLUMNS):
        valid_values = "-1, 0 or 1, or negative, neutral or positive"
        return parse_labels(table, cells, SENTIMENT, "sentiment", valid_values), False
    if cells := table.get_column("emotion"):
        valid_values = f"one of {', '.join(filter(None, EMOTION))}, or add a 'sentiment' column"
        return parse_labels(table, cells, EMOTION, "emotion", valid_values), True
    return [UNKNOWN] * len(table.rows), False


def parse_split_labels(table: Table) -> Sequence[str | None]:
    """Return each row's split, from the `split` column or the name of a file in a directory."""
    splits = _parse_category_column(table, "split", SPLIT_SPELLINGS, SPLITS)
    default = infer_split_from_file_name(table.path) if table.from_directory else None
    return splits or [default] * len(table.rows)


def parse_culture_labels(table: Table) -> Sequence[str | None]:
    """Return each row's culture, from the `culture` column or else the file's name."""
    cultures = _parse_category_column(table, "culture", CULTURE_SPELLINGS, CULTURES)
    return cultures or [infer_culture_from_file_name(table.path)] * len(table.rows)


def infer_split_from_file_name(path: Path) -> str | None:
    """Return the split in a name such as `ads_train_v2.csv`, but not `test drive.csv`."""
    words = _split_file_name(path)
    if " " in path.stem and not GENERIC_FILE_NAME_WORDS.issuperset(words):
        return None
    splits = [SPLITS[SPLIT_SPELLINGS[word]] for word in words if word in SPLIT_SPELLINGS]
    return splits[0] if splits else None


def infer_culture_from_file_name(path: Path) -> str | None:
    """Return the culture in `EN_train.csv` or `shoes_zh.csv`, but not `ventes en Chine.csv`."""
    words = _split_file_name(path)
    cultures = {CULTURES[CULTURE_SPELLINGS[word]] for word in words if word in CULTURE_SPELLINGS}
    if len(cultures) != 1:
        return None
    is_generic = GENERIC_FILE_NAME_WORDS.issuperset(words)
    specific_words = [word for word in words if word not in SPLIT_SPELLINGS]
    is_suffix = specific_words[-1] in CULTURE_SPELLINGS
    is_prefix = re.match(r"(EN|CN|ZH|cn|zh)[_.-]", path.stem)
    return cultures.pop() if is_generic or is_suffix or is_prefix else None


def _split_file_name(path: Path) -> list[str]:
    return re.findall(r"[^\W\d_]+", path.stem.lower())


def _parse_category_column(
    table: Table, column: str, spellings: Mapping[str, int], categories: Sequence[str]
) -> list[str]:
    """Return an empty list if the table has no such column."""
    cells = table.get_column(column)
    if not cells:
        return []
    indices = parse_labels(table, cells, spellings, column, " or ".join(categories))
    return [categories[index] for index in indices]


def parse_labels(
    table: Table,
    cells: Sequence[str],
    spellings: Mapping[str, int],
    label_name: str,
    valid_values: str,
) -> list[int]:
    """Convert a column to class indices.

    Args:
        table: The table, for its name and line numbers.
        cells: The text of the column's cells.
        spellings: The index for each normalized spelling. The key "" allows missing values.
        label_name: What errors call a value, such as "sentiment".
        valid_values: What errors suggest instead.

    Raises:
        TropeError: A cell is not in `spellings`.
    """
    keys = {cell: "" if is_missing_value(cell) else normalize_label(cell) for cell in set(cells)}
    for line_number, cell in zip(table.lines, cells, strict=True):
        if keys[cell] in spellings:
            continue
        if is_missing_value(cell):
            cause = f"the {label_name} is missing"
        else:
            cause = f"{cell[:40]!r} is not a valid {label_name}"
        raise TropeError(f"{table.path}, line {line_number}: {cause}. Write {valid_values}.")
    return [spellings[keys[cell]] for cell in cells]


@lru_cache(maxsize=4096)
def canonicalize_label(column: str, cell: str) -> str:
    """Return one spelling for all cells of `column` that mean the same. Empty stays empty."""
    cell = unicodedata.normalize("NFKC", cell)
    key = normalize_label(cell)
    column_name = normalize_column_name(column)
    if column_name in METAPHOR_COLUMNS and key in METAPHOR:
        return str(METAPHOR[key])
    if column_name in SENTIMENT_COLUMNS and key and key in SENTIMENT:
        return SENTIMENTS[SENTIMENT[key]]
    if column_name == "culture" and key in CULTURE_SPELLINGS:
        return CULTURES[CULTURE_SPELLINGS[key]]
    is_formatted_integer = re.fullmatch(r"[-+−–]?\d{1,6}[.,]0*|[-+−–]\d{1,6}", cell)
    if is_formatted_integer:
        return key
    return " ".join(cell.casefold().split()).rstrip(".。")


def normalize_label(cell: str) -> str:
    """Return a number in its shortest form, and a word without case or punctuation."""
    cell = unicodedata.normalize("NFKC", cell)
    with suppress(ValueError):  # Spreadsheets write 1 as 1.0 or 1,0.
        number = float(cell.replace(",", ".").replace("−", "-").replace("–", "-"))
        return f"{number + 0.0:g}"  # Adding zero converts -0 to 0.
    # Accounting formats write -1 as (1) or 1-, which must not be read as 1.
    is_accounting_negative = re.fullmatch(r"\(\d+\)|\d+-", cell)
    return cell if is_accounting_negative else normalize_column_name(cell)
