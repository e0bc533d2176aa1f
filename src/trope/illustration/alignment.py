"""Alignment of the parser's words with the text encoder's tokens."""

from typing import Any

from spacy.tokens import Doc, Token

from trope.illustration.loss import BindingTargets
from trope.illustration.pairs import TokenPair, is_word
from trope.illustration.prompt import Prompt


def align_tokens(
    prompt: Prompt, parse: Doc, pairs: list[TokenPair], tokenizer: Any
) -> BindingTargets:
    """Map each word to its tokens by character offset.

    A substring search would confuse "hair" with "hairclip".

    Args:
        prompt: the prompt that the text encoder receives.
        parse: the spaCy document for `prompt.content`.
        pairs: pairs of words in `parse`. One whose word has no token is dropped.
        tokenizer: the text encoder's tokenizer.
    """
    word_by_offset = {}
    for word in filter(is_word, parse):
        for offset in range(word.idx, word.idx + len(word)):
            word_by_offset[offset] = word

    token_indices: dict[Token, list[int]] = {}
    spans = tokenizer(prompt.text, return_offsets_mapping=True).offset_mapping
    for token_index, (start, end) in enumerate(spans):
        for offset in range(start, end):
            if offset in word_by_offset:
                token_indices.setdefault(word_by_offset[offset], []).append(token_index)
                break

    word_indices = {word: index for index, word in enumerate(token_indices)}
    index_pairs = []
    for noun, attribute in pairs:
        if noun in word_indices and attribute in word_indices:
            index_pairs.append((word_indices[noun], word_indices[attribute]))
    return BindingTargets(
        words=tuple(word.text for word in token_indices),
        token_indices=tuple(map(tuple, token_indices.values())),
        pairs=tuple(index_pairs),
    )
