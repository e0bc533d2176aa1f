"""Reading a text file as a stream of lines."""

from collections.abc import Iterator
from pathlib import Path

import chardet

from trope.errors import TropeError

MAX_LINE_CHARACTERS = 1_000_000
SAMPLE_BYTES = 1 << 16
UNICODE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
ACCEPTED_ENCODINGS = (*UNICODE_ENCODINGS, "gb18030", "cp1252")
"""Read without being named. The last two are Excel's, in Chinese and in English."""
REFUSED_ENCODINGS = (
    *("big5hkscs", "cp932", "euc_jis_2004", "cp949", "mac-roman", "cp850", "koi8-r", "cp874"),
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"),
)
"""Candidates only so that such a file is refused, and not decoded as an accepted encoding."""


def detect_encoding(path: Path, name: Path) -> str:
    """Return the codec that chardet finds for a text file.

    Args:
        path: The file.
        name: What errors call the file.

    Raises:
        TropeError: The file is not text, or not in one of `ACCEPTED_ENCODINGS`.
    """
    sample = _read_sample(path)
    candidates = ACCEPTED_ENCODINGS + REFUSED_ENCODINGS
    encoding = chardet.detect(sample, include_encodings=candidates, compat_names=False)["encoding"]
    if not encoding:
        raise TropeError(f"{name} is not a text file. Check its extension, or save it as CSV.")
    if encoding not in ACCEPTED_ENCODINGS:
        raise TropeError(
            f"{name} is not UTF-8, and its encoding is uncertain."
            f" Set `encoding`, perhaps to {encoding}, or save it as UTF-8."
        )
    if encoding == "cp1252" and _has_utf8_line(sample):  # cp1252 decodes any bytes, to mojibake
        raise TropeError(f"{name} mixes UTF-8 with another `encoding`. Save it again as UTF-8.")
    return encoding


def _has_utf8_line(sample: bytes) -> bool:
    lines = sample.decode("utf-8", "replace").splitlines()
    return any(not line.isascii() and "\ufffd" not in line for line in lines)


def _read_sample(path: Path) -> bytes:
    """Return the first part that is not ASCII. A large table can begin with megabytes of ASCII."""
    with path.open("rb") as file:
        while block := file.read(SAMPLE_BYTES):
            # Whole lines, so that no character is split.
            block += file.readline(SAMPLE_BYTES)
            if not block.isascii() or 0 in block:
                return block + file.read(SAMPLE_BYTES)
    return b""


def iter_lines(path: Path, encoding: str, name: Path) -> Iterator[str]:
    """Yield the lines of a text file, with their line endings unchanged.

    Args:
        path: The file.
        encoding: A codec's name.
        name: What errors call the file.

    Raises:
        TropeError: The file is not in `encoding`, or a line is too long to be one row.
    """
    try:
        with path.open(encoding=encoding, newline="") as file:
            line_number = 0
            while line := file.readline(MAX_LINE_CHARACTERS):
                line_number += 1
                if len(line) == MAX_LINE_CHARACTERS:
                    raise TropeError(
                        f"{name}, line {line_number}, has over {MAX_LINE_CHARACTERS:,} characters."
                        " Give one row on each line."
                    )
                yield line
    except UnicodeError:
        raise TropeError(
            f"{name} is not valid {encoding} throughout. Set `encoding`, or save it as UTF-8."
        ) from None
