"""Converting cell values to text for output, and escaping text that looks like a formula."""

import json
import re
from typing import Any

FORMULA_START = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
"""Includes text that is already escaped, which is escaped again so that it reads back equal."""
SIGNED_NUMBER = re.compile(r"[+-]([\d.,]+([eE][+-]?\d+)?)?")


def encode_json(value: Any) -> str:
    """Serialize `value` as one line of valid JSON, in which NaN and infinity are null."""
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, default=str)
    except ValueError:
        finite_value = json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
        text = json.dumps(finite_value, ensure_ascii=False)
    return escape_surrogates(text)


def format_cell(value: Any) -> str:
    """Return the text of a cell: empty for None, "a; b" for strings, and JSON for other lists."""
    if value is None:
        return ""
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        value = "; ".join(value)
    if isinstance(value, list | tuple | dict):
        return encode_json(value)
    return escape_surrogates(str(value))


def escape_surrogates(text: str) -> str:
    """Make `text` encodable as UTF-8. A file name can contain bytes that are not Unicode."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def escape_formula(text: str) -> str:
    """Prefix an apostrophe to a CSV cell that a spreadsheet would evaluate."""
    return f"'{text}" if _is_formula(text) else text


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`."""
    return text[1:] if text.startswith("'") and _is_formula(text[1:]) else text


def _is_formula(text: str) -> bool:
    return bool(FORMULA_START.match(text)) and not SIGNED_NUMBER.fullmatch(text)
