"""Extraction of (object, attribute) pairs from a dependency parse."""

from collections.abc import Iterable, Iterator
from itertools import product

from spacy.tokens import Doc, Token

from trope.errors import TropeError
from trope.reading.words import mentions_phrase

TokenPair = tuple[Token, Token]
"""(object, attribute)"""
MODIFIER_DEPENDENCIES = {"amod", "compound", "nmod", "npadvmod", "advmod", "acomp"}
ADJECTIVAL_TAGS = ("JJ", "VBG", "VBN")
RELATIVE_PRONOUN_TAGS = ("WDT", "WP")


def find_pairs(parse: Doc, scene: str, tenor: str) -> list[TokenPair]:
    """Find the attributes of each object that belongs to the scene or the tenor.

    Args:
        parse: the parsed prompt, which starts with `scene`.
        scene: the text of the scene.
        tenor: an object that follows the scene is kept only if it occurs here or in `scene`.
    """
    pairs = []
    for token in parse:
        if not _is_object(token):
            continue
        is_in_scene = token.idx < len(scene)
        if is_in_scene or mentions_phrase(f"{scene} {tenor}", token.text):
            attributes = sorted(set(_iter_attributes(token)))
            pairs += [(token, attribute) for attribute in attributes if is_word(attribute)]
    return pairs


def locate_pairs(tokens: Doc, word_pairs: Iterable[tuple[str, str]]) -> list[TokenPair]:
    """Locate user-supplied pairs in the prompt. For a repeated word, the closest match is used.

    Raises:
        TropeError: a word does not occur in `tokens`.
    """
    pairs: list[TokenPair] = []
    for noun, attribute in word_pairs:
        matches = product(_find_occurrences(tokens, noun), _find_occurrences(tokens, attribute))
        unused = [pair for pair in matches if pair[0] != pair[1] and pair not in pairs]
        if unused:
            pairs.append(min(unused, key=lambda pair: abs(pair[0].i - pair[1].i)))
    return pairs


def is_word(token: Token) -> bool:
    """Return whether `token` is neither punctuation nor whitespace."""
    return not (token.is_punct or token.is_space)


def _find_occurrences(tokens: Doc, word: str) -> list[Token]:
    occurrences = [token for token in tokens if token.lower_ == word.lower()]
    if not occurrences:
        raise TropeError(f"{word!r} does not occur in the scene or the grounding. Check `pairs`.")
    return occurrences


def _is_object(token: Token) -> bool:
    if token.pos_ not in ("NOUN", "PROPN") or not is_word(token):
        return False
    conjunct = _get_first_conjunct(token)
    modifies_clause = conjunct.dep_ == "npadvmod" and _is_clause_head(conjunct.head)
    return modifies_clause or conjunct.dep_ not in MODIFIER_DEPENDENCIES


def _is_clause_head(token: Token) -> bool:
    return token.pos_ in ("VERB", "AUX") and token.dep_ not in MODIFIER_DEPENDENCIES


def _get_first_conjunct(token: Token) -> Token:
    while token.dep_ == "conj":
        token = token.head
    return token


def _iter_attributes(noun: Token) -> Iterator[Token]:
    for child in noun.children:
        if child.dep_ in MODIFIER_DEPENDENCIES:
            yield from _iter_modifier_chain(child)
        elif child.dep_ == "relcl" and not _has_own_subject(child):
            yield from _iter_complements(child)
    subject = _get_first_conjunct(noun)
    if subject.dep_ == "nsubj":
        yield from _iter_complements(subject.head)


def _iter_modifier_chain(attribute: Token) -> Iterator[Token]:
    """Yield `attribute` unless it is negated, then its modifiers and conjuncts, recursively."""
    if not _is_negated(attribute):
        yield attribute
    for child in attribute.children:
        is_attached = child.dep_ in MODIFIER_DEPENDENCIES or child.dep_ == "conj"
        if is_attached and not _has_own_subject(child):
            yield from _iter_modifier_chain(child)


def _iter_complements(verb: Token) -> Iterator[Token]:
    """Yield the adjectival complements of a linking verb, such as "is" or "looks"."""
    complements = [child for child in verb.children if child.dep_ == "acomp"]
    for child in verb.children:
        if child.dep_ != "conj" or _has_own_subject(child):
            continue
        # In "is pervasive and encompassing", a parser may attach the participle to "is".
        if complements and child.tag_ in ADJECTIVAL_TAGS:
            complements.append(child)
        else:
            yield from _iter_complements(child)
    if not _is_negated(verb):
        for complement in complements:
            yield from _iter_modifier_chain(complement)


def _has_own_subject(verb: Token) -> bool:
    return any(
        child.dep_.startswith("nsubj") and child.tag_ not in RELATIVE_PRONOUN_TAGS
        for child in verb.children
    )


def _is_negated(token: Token) -> bool:
    return any(child.dep_ == "neg" for child in token.children)
