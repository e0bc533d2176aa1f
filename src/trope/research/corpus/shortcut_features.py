"""Surface features of a row, which should not predict its label."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trope.data.images import EncodedImage, ImageInput, get_image_size, is_image_name
from trope.data.rows import normalize_column_name
from trope.data.text import detect_language
from trope.research.corpus.items import Corpus
from trope.research.corpus.tokenization import split_words

TYPOGRAPHY_PATTERNS = (
    r"[A-Z]",
    r"\n",
    r" ",
    r"\.",
    r"\.\w",
    r"[,，、]",
    r"[!?！？。]",
    r"\d",
    r"[^\w\s]",
)
ONE_HOT_VALUE_COUNT = 30
INPUT_COLUMNS = ("image", "text", "sentence", "startphrase")


def extract_shortcut_features(
    corpus: Corpus, label: str, columns: Sequence[str]
) -> dict[str, np.ndarray]:
    """Return a (row, feature) matrix for each named feature set.

    Args:
        corpus: The rows.
        label: The column to predict, which is never a default feature.
        columns: The columns that each give a feature set. If empty, all the other columns.
    """
    texts = [unicodedata.normalize("NFC", entry.text or "") for entry in corpus.entries]
    images = [entry.image for entry in corpus.entries]
    # A table without its images may still list their names, which belong to "file name".
    listed_names = [""] * len(texts)
    default_columns = []
    for title in _list_other_columns(corpus):
        cells = corpus.get_column(title)
        if _is_file_name_column(cells):
            listed_names = cells
        elif normalize_column_name(title) != normalize_column_name(label):
            default_columns.append(title)
    feature_sets: dict[str, Any] = {
        "typography": list(map(_extract_typography_features, texts)),
        "length": [(len(text), len(split_words(text))) for text in texts],
        "language": [[detect_language(text) == "zh"] for text in texts],
        "image size": list(map(_extract_size_features, images)),
        "file order": _extract_order_features(corpus.table_indices),
        "file name": _extract_file_name_features(images, listed_names),
    }
    for column in columns or default_columns:
        feature_sets[f"column {column}"] = _encode_values(corpus.get_labels(column))
    return {name: np.array(features, float) for name, features in feature_sets.items()}


def _list_other_columns(corpus: Corpus) -> list[str]:
    """Return the titles of the columns other than the text and the image."""
    titles = dict.fromkeys(title for entry in corpus.entries for title in entry.cells)
    title_by_name = {normalize_column_name(title): title for title in titles}
    return [title for name, title in title_by_name.items() if name not in INPUT_COLUMNS]


def _is_file_name_column(cells: Sequence[str]) -> bool:
    return any(cells) and all(is_image_name(Path(cell)) for cell in cells if cell)


def _extract_typography_features(text: str) -> list[float]:
    # `\w` excludes combining marks, such as Hindi's vowel signs, which are parts of words.
    for symbol in set(re.findall(r"[^\w\s]", text)):
        if unicodedata.category(symbol).startswith("M"):
            text = text.replace(symbol, "x")
    length = max(1, len(text))
    frequencies = [len(re.findall(pattern, text)) / length for pattern in TYPOGRAPHY_PATTERNS]
    return [*frequencies, text[:1].isupper(), text[-1:].isalnum()]


def _extract_size_features(image: ImageInput | None) -> tuple[float, ...]:
    """Return the width, height, aspect ratio and file size, with zeros for what is unknown."""
    if image is None:
        return 0, 0, 0, 0
    width, height = get_image_size(image)
    byte_count = 0
    if isinstance(image, EncodedImage):
        byte_count = len(image.data)
    elif isinstance(image, str | os.PathLike):
        byte_count = Path(image).stat().st_size
    return width, height, width / height, byte_count


def _extract_order_features(table_indices: Sequence[int]) -> np.ndarray:
    """Return each row's table index, and its index within that table."""
    table_starts = np.searchsorted(table_indices, table_indices)
    return np.column_stack([table_indices, np.arange(len(table_indices)) - table_starts])


def _extract_file_name_features(
    images: Sequence[ImageInput | None], listed_names: Sequence[str]
) -> np.ndarray:
    """Return features of each image's name, and of its directory and suffix."""
    name_features, locations = [], []
    for image, listed_name in zip(images, listed_names, strict=True):
        if isinstance(image, str | os.PathLike):
            path = Path(image)
            name, location = path.name, str(path.with_stem("_"))
        else:
            name, location = listed_name, ""
        name = unicodedata.normalize("NFC", name)
        digits = re.search(r"\d{1,15}", name)
        name_features.append([int(digits[0]) if digits else -1, len(name), ord(name[:1] or " ")])
        locations.append(location)
    return np.hstack([name_features, _encode_values(locations)])


def _encode_values(cells: Sequence[str]) -> np.ndarray:
    """Encode whether each cell is filled, its numeric value, and a one-hot of frequent values."""
    frequent_values = [value for value, _ in Counter(cells).most_common(ONE_HOT_VALUE_COUNT)]
    rows = []
    for cell in cells:
        one_hot = [cell == value for value in frequent_values]
        rows.append([bool(cell), _parse_finite_number(cell), *one_hot])
    return np.array(rows)


def _parse_finite_number(cell: str) -> float:
    try:
        number = float(cell)
    except ValueError:
        return 0
    return number if np.isfinite(number) else 0
