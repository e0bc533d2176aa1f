"""Comparing phrases by their content words, whatever the inflection."""

import re
from collections.abc import Iterable

from trope.data.text import HAN, normalize_text

FUNCTION_WORDS = frozenset(
    """a about after all am an and any are as at be been before being but by can could did do does
    down each for from had has have he her hers him his how i if in into is it its just like me
    more most my no not of off on one onto or our out over she so some such than that the their
    them then there these they this those through to too under up upon us very was we were what
    when where which while who will with within without would you your""".split()  # noqa: SIM905
)
CLITIC_PATTERN = re.compile(r"['’]\w{1,2}\b")
WORD_PATTERN = re.compile(f"[{HAN}]+|[^\\W\\d_{HAN}]+")
PARTICIPLE_PATTERN = re.compile("(?P<stem>(?=.{3})[a-z]*[aeiouy][a-z]*)(?<!e)(?:ed|ing)")
# One syllable that ends in one vowel and one consonant, which doubles: "star", "starring".
SHORT_SYLLABLE_PATTERN = re.compile("[^aeiou]*[aeiou][^aeiouwxy]")
MIN_COMPOUND_PART_LENGTH = 4
PLURAL_RULES = (
    ("(?<=..)ies$", "y"),
    ("(?<=..)ves$", "f"),
    ("(?<=..)ves$", "fe"),
    ("(?<=.[osxz]|[cs]h)es$", ""),
    ("(?<=..[^isu])s$", ""),
    ("men$", "man"),
)


def extract_content_words(phrase: str) -> list[str]:
    """Return a phrase's lower-case words, without function words, clitics and single letters.

    A run of Chinese characters counts as one word.
    """
    content_words = []
    for word in WORD_PATTERN.findall(CLITIC_PATTERN.sub("", phrase.lower())):
        is_single_letter = len(word) == 1 and word.isascii()
        if word not in FUNCTION_WORDS and not is_single_letter:
            content_words.append(word)
    return content_words


def list_word_forms(word: str) -> list[str]:
    """Return a lower-case word's regular English inflections: "key" and "keyed" for "keys"."""
    forms = [word]
    for lemma in _guess_lemmas(word):
        forms += _inflect_lemma(lemma)
    return [form for form in dict.fromkeys(forms) if form == word or form not in FUNCTION_WORDS]


def build_word_pattern(words: Iterable[str]) -> str:
    """Return a regular expression for any form of the lower-case `words`, or "" if none."""
    forms = []
    for word in words:
        forms += list_word_forms(word)
    return "|".join(dict.fromkeys(forms))


def mentions_phrase(text: str, phrase: str) -> bool:
    """Return whether `text` contains a form of any content word of `phrase`."""
    pattern = build_word_pattern(extract_content_words(phrase))
    return bool(pattern and re.search(f"(?<![a-z])({pattern})(?![a-z])", text.lower()))


def mentions_compound(text: str, phrase: str) -> bool:
    """Return whether a word of `text` extends a content word of `phrase`: "snowfall", "snowy"."""
    stems = [
        word for word in extract_content_words(phrase) if len(word) >= MIN_COMPOUND_PART_LENGTH
    ]
    suffix = rf"(y\b|[a-z]{{{MIN_COMPOUND_PART_LENGTH}}})"
    return any(re.search(f"(?<![a-z]){stem}{suffix}", text.lower()) for stem in stems)


def contains_phrase(text: str, phrase: str) -> bool:
    """Return whether `text` contains `phrase`, or a form of each of its content words."""
    normalized_text, normalized_phrase = normalize_text(text), normalize_text(phrase)
    # Other scripts have no spaces, or attach articles and case endings to their words.
    separator = " " if normalized_text.isascii() else ""
    if normalized_phrase and f"{separator}{normalized_phrase}{separator}" in f" {normalized_text} ":
        return True
    words = extract_content_words(phrase)
    return bool(words) and all(mentions_phrase(text, word) for word in words)


def extract_distinct_words(phrase: str, other_text: str) -> list[str]:
    """Return the content words of `phrase` of which `other_text` contains no form."""
    words = extract_content_words(phrase)
    return [word for word in words if not mentions_phrase(other_text, word)]


def _guess_lemmas(word: str) -> list[str]:
    """Return the words of which `word` may be an inflection, or `word` if there are none."""
    participle = PARTICIPLE_PATTERN.fullmatch(word)
    if not participle:
        singulars = [re.sub(suffix, ending, word) for suffix, ending in PLURAL_RULES]
        return [singular for singular in singulars if singular != word] or [word]
    stem = participle["stem"]
    if SHORT_SYLLABLE_PATTERN.fullmatch(stem):
        return [word, f"{stem}e"]
    if stem[-1] == stem[-2] and stem[-1] not in "flsz":
        return [word, stem[:-1]]
    return [word, re.sub("i$", "y", stem), f"{stem}e"]


def _inflect_lemma(lemma: str) -> list[str]:
    if lemma.endswith("e"):
        plurals = [f"{lemma}s", re.sub("fe$", "ves", lemma)]
        return [lemma, *plurals, f"{lemma}d", f"{lemma[:-1]}ing"]
    if re.search("[^aeiou]y$", lemma):
        return [lemma, f"{lemma[:-1]}ies", f"{lemma[:-1]}ied", f"{lemma}ing"]
    plurals = [f"{lemma}s", re.sub("f$", "ves", lemma), re.sub("man$", "men", lemma)]
    if re.search("([osxz]|[cs]h)$", lemma):
        plurals.append(f"{lemma}es")
    stem = lemma + lemma[-1] if SHORT_SYLLABLE_PATTERN.fullmatch(lemma) else lemma
    return [lemma, *plurals, f"{stem}ed", f"{stem}ing"]
