"""Finds exactly the near-duplicates that difflib finds, without running it on all pairs."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Indel

from trope import progress

BLOCK_SIZE = 512
BIGRAM_BUCKET_COUNT = 383
FLOAT32_TOLERANCE = 1e-5


def find_near_duplicates(texts: Sequence[str], threshold: float) -> dict[int, int]:
    """Find the texts that repeat an earlier one.

    Args:
        texts: The texts, in order of precedence.
        threshold: The minimum difflib ratio of a near-duplicate.

    Returns:
        The index of each duplicate, mapped to the index of its original. An original is never
        itself a duplicate.
    """
    first_index_by_text: dict[str, int] = {}
    for index, text in enumerate(texts):
        first_index_by_text.setdefault(text, index)
    unique_texts = list(first_index_by_text)
    first_indices = list(first_index_by_text.values())

    originals: dict[int, int] = {}
    is_kept = np.ones(len(unique_texts), bool)
    for later, candidates in find_candidate_pairs(unique_texts, threshold, is_kept):
        for earlier in candidates:
            if compute_similarity(unique_texts[earlier], unique_texts[later]) >= threshold:
                originals[first_indices[later]] = first_indices[earlier]
                is_kept[later] = False
                break

    for index, text in enumerate(texts):
        first_index = first_index_by_text[text]
        if first_index != index:
            originals[index] = originals.get(first_index, first_index)
    return originals


def compute_similarity(earlier: str, later: str) -> float:
    """Return difflib's ratio of two texts. It is not symmetric."""
    return SequenceMatcher(None, earlier, later, autojunk=False).ratio()


def find_candidate_pairs(
    texts: Sequence[str], threshold: float, is_kept: np.ndarray
) -> Iterator[tuple[int, list[int]]]:
    """Yield each text's index with those of the earlier texts that may reach `threshold`.

    difflib's matching blocks are a common subsequence, so its ratio is at most the Indel
    similarity, which counts the longest one. That is computed only for the pairs that share
    enough bigrams to reach it. No pair is missed.

    Args:
        texts: Distinct texts.
        threshold: The minimum difflib ratio.
        is_kept: Which texts may be candidates. The caller may clear entries while iterating.

    Yields:
        An index and its candidates, the most similar first.
    """
    text_array = np.array(texts, object)
    lengths = np.array([len(text) for text in texts], int)
    bigrams = _embed_bigrams(texts, lengths)
    # Texts of total length S have a common subsequence of threshold * S / 2 characters. Each of the
    # other (1 - threshold) * S characters breaks at most one of that subsequence's bigrams.
    min_shared_counts = (lengths * (1.5 * threshold - 1) - 1).astype(np.float32)
    for start in progress.track_progress("Comparing", range(0, len(texts), BLOCK_SIZE)):
        end = start + BLOCK_SIZE
        surpluses = bigrams[start:end] @ bigrams[:end].T
        surpluses -= min_shared_counts[:end]
        for later, row in enumerate(surpluses, start):
            indices = np.flatnonzero((row[:later] >= min_shared_counts[later]) & is_kept[:later])
            matches = process.extract(
                texts[later],
                text_array[indices].tolist(),
                scorer=Indel.normalized_similarity,
                score_cutoff=max(0, threshold - FLOAT32_TOLERANCE),
                limit=None,
            )
            yield later, [int(indices[position]) for _, _, position in matches]


def _embed_bigrams(texts: Sequence[str], lengths: np.ndarray) -> np.ndarray:
    """Return vectors whose dot product is at least the number of bigrams that two texts share.

    They hold the square roots of hashed counts, since min(a, b) <= sqrt(a * b).
    """
    content = "".join(texts).encode("utf-32-le", "surrogatepass")
    code_points = np.frombuffer(content, "<u4")
    text_indices = np.repeat(np.arange(len(texts), dtype=np.int32), lengths)
    is_within_text = text_indices[:-1] == text_indices[1:]
    buckets = (31 * code_points[:-1] + code_points[1:]) % BIGRAM_BUCKET_COUNT
    counts = np.zeros((len(texts), BIGRAM_BUCKET_COUNT), np.float32)
    np.add.at(counts, (text_indices[1:][is_within_text], buckets[is_within_text]), np.float32(1))
    return np.sqrt(counts, out=counts)
