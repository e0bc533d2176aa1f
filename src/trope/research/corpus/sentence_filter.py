"""Selects the sentences to drop from a corpus (GOME, Appendix D)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from trope.data.text import normalize_sentence
from trope.errors import TropeError
from trope.research.corpus.deduplication import find_near_duplicates
from trope.research.corpus.rejection import Rejection, Rejections
from trope.research.corpus.tokenization import split_words

if TYPE_CHECKING:
    from trope.reading.reader import Reader


def reject_sentences(
    texts: Sequence[str], similarity: float, max_words: int, reader: "Reader | None"
) -> Rejections:
    """Return the sentences to drop, with the reason for each.

    Args:
        texts: The sentences.
        similarity: The minimum difflib ratio of a near-duplicate.
        max_words: The maximum length of a sentence.
        reader: If given, its chat model classifies the remaining sentences as drawable or not.
    """
    rejections: Rejections = {}
    sentences_by_index: dict[int, str] = {}
    for index, text in enumerate(texts):
        word_count = len(split_words(text))
        if word_count > max_words:
            rejections[index] = Rejection("too long", f"{word_count} words")
            continue
        try:
            sentences_by_index[index] = normalize_sentence(text)
        except TropeError as error:
            rejections[index] = Rejection("unreadable", str(error))

    row_indices = list(sentences_by_index)
    folded_sentences = [sentence.casefold() for sentence in sentences_by_index.values()]
    for duplicate, original in find_near_duplicates(folded_sentences, similarity).items():
        original_index = row_indices[original]
        detail = f"like row {original_index + 1}: {texts[original_index]}"
        rejections[row_indices[duplicate]] = Rejection("duplicate", detail)

    remaining_indices = [index for index in row_indices if index not in rejections]
    if reader and remaining_indices:
        from trope.research.corpus.drawability import reject_undrawable

        remaining_sentences = {index: sentences_by_index[index] for index in remaining_indices}
        rejections |= reject_undrawable(remaining_sentences, reader)
    return rejections
