"""A three-way merge of annotators' corrections to an advertisement's text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from trope.data.text import HAN

# A word or any other single character, with the whitespace after it.
TOKEN_PATTERN = re.compile(rf"(?:[^\W{HAN}]+|\S)\s*")


class MergedText(NamedTuple):
    """The result of a merge.

    Attributes:
        text: the text with every correction, or the first corrected version if they conflict.
        has_conflict: whether two versions change the same word in different ways.
    """

    text: str
    has_conflict: bool


def is_same_text(first: str, second: str) -> bool:
    """Compare two texts as a browser's text area returns them, whatever their line endings."""
    return first.strip().splitlines() == second.strip().splitlines()


def merge_corrections(original: str, versions: Sequence[str]) -> MergedText:
    """Apply the changes of every version to `original`, word by word.

    Args:
        original: the text that the annotators were given.
        versions: their corrected copies of it.
    """
    if len(set(versions)) <= 1:
        return MergedText(versions[0] if versions else original, has_conflict=False)
    original_tokens = _split_tokens(original)
    alignments = [_align_tokens(original_tokens, _split_tokens(text)) for text in versions]
    merged_tokens = []
    for original_token, *tokens in zip(original_tokens, *alignments, strict=True):
        replacements = [token for token in tokens if token != original_token]
        distinct_spellings = {tuple(token.casefold().split()) for token in replacements}
        if len(distinct_spellings) > 1:
            return MergedText(versions[0], has_conflict=True)
        merged_tokens.append(replacements[0] if replacements else original_token)
    return MergedText("".join(merged_tokens).strip(), has_conflict=False)


def _split_tokens(text: str) -> list[str]:
    """Tokenize a text. The empty first token receives any words inserted at the start."""
    # With a final space, the last word stays the same token when words are appended.
    return ["", *TOKEN_PATTERN.findall("\n".join(text.strip().splitlines()) + " ")]


def _align_tokens(original_tokens: list[str], tokens: list[str]) -> list[str]:
    """Return what each original token became. Inserted tokens join the one before them."""
    aligned_tokens = list(original_tokens)
    for edit in Levenshtein.editops(original_tokens, tokens):
        if edit.tag == "insert":
            aligned_tokens[edit.src_pos - 1] += tokens[edit.dest_pos]
        else:
            aligned_tokens[edit.src_pos] = tokens[edit.dest_pos] if edit.tag == "replace" else ""
    return aligned_tokens
