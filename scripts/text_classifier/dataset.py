"""The text classifier's training sentences, from public sets and the files in `lines/`."""

import csv
import json
import random
import re
from dataclasses import dataclass
from pathlib import Path

from trope.data.text import normalize_text

LINES_DIRECTORY = Path(__file__).parent / "lines"
VALIDATION_INTERVAL = 10
LINE_BLOCK_SIZE = 10
"""Adjacent lines are often minimal pairs, so they are held out in blocks."""
CMDAG_SAMPLE_SIZE = 1200
CAPTION_SAMPLE_SIZE = 700
VUA_SAMPLE_SIZE = 2500
VUA_WORD_RANGE = range(5, 25)
CONTEXT_WORD_RANGE = (4, 9)
VUA_FUNCTION_WORDS = frozenset(
    """about across after against along around at back before behind between beyond by down for from
    here in inside into like of off on onto out outside over that there these this those through
    throughout to toward towards under up upon with within without""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Sentence:
    """`text` is normalised. A label of None is unknown, and adds nothing to the loss."""

    dataset: str
    text: str
    metaphor: int | None
    spans: tuple[tuple[int, int, int | None], ...] = ()
    """(start, end, label) for the characters whose label differs from `default_token_label`."""
    default_token_label: int | None = None
    sentiment: int | None = None
    is_validation: bool = False


def create_sentence(dataset, segments, metaphor, **fields):
    """Normalise consecutive (text, label) segments into one sentence with labelled spans."""
    original = "".join(text for text, _ in segments)
    spans, offset = [], 0
    for text, label in segments:
        offset += len(text)
        if label != fields.get("default_token_label"):
            end = len(normalize_text(original[:offset]))
            spans.append((end - len(normalize_text(text)), end, label))
    return Sentence(dataset, normalize_text(original), metaphor, tuple(spans), **fields)


def create_literal_sentence(dataset, text):
    return create_sentence(dataset, [(text, 0)], 0, default_token_label=0)


def create_span_sentence(dataset, words, start, end, label, **fields):
    before, span, after = (
        " ".join(part) for part in (words[:start], words[start:end], words[end:])
    )
    segments = [(f"{before} ", None), (span, label), (f" {after}", None)]
    return create_sentence(dataset, segments, label, **fields)


def read_rows(path, **options):
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        return list(csv.DictReader(file, **options))


def attach_clitics(text):
    """Undo the tokenisation of "did n't" and "she 's"."""
    return re.sub(r" (n't|'(s|d|ll|re|ve|m))\b", r"\1", text)


def parse_marked_line(dataset, line, **fields):
    """Parse a line whose metaphorical words are in square brackets."""
    segments = [(text, index % 2) for index, text in enumerate(re.split(r"[\[\]]", line))]
    return create_sentence(dataset, segments, int("[" in line), default_token_label=0, **fields)


def read_lines():
    for path in sorted(LINES_DIRECTORY.glob("*.tsv")):
        for index, row in enumerate(read_rows(path, delimiter="\t", quoting=csv.QUOTE_NONE)):
            yield parse_marked_line(
                path.stem,
                row["text"],
                sentiment=int(row["sentiment"]) + 1,
                is_validation=index // LINE_BLOCK_SIZE % VALIDATION_INTERVAL == 0,
            )


def read_lcc(path, crop=False):
    """With `crop`, a training sentence keeps only some words around its span, like a slogan."""
    rng = random.Random(0)
    for index, row in enumerate(read_rows(path)):
        words, (start, end) = row["text"].split(), json.loads(row["span1"])
        is_validation = index % (3 * VALIDATION_INTERVAL) == 0
        if crop and not is_validation:
            first = max(0, start - rng.randint(*CONTEXT_WORD_RANGE))
            words = words[first : end + rng.randint(*CONTEXT_WORD_RANGE)]
            start, end = start - first, end - first
        label = int(row["label"] == "Metaphor")
        yield create_span_sentence("lcc", words, start, end, label, is_validation=is_validation)


def read_moh_x(path):
    for row in read_rows(path):
        index = int(row["verb_idx"])
        words = row["sentence"].split()
        yield create_span_sentence("moh-x", words, index, index + 1, int(row["label"]))


def read_vua(path):
    """VUA marks conventional senses too, so a marked word does not make a sentence a metaphor."""
    for row in read_rows(path):
        segments = []
        for token in attach_clitics(row["sentence_txt"]).split():
            word, label = token.replace("M_", ""), int(token.startswith("M_"))
            is_function_word = word.lower() in VUA_FUNCTION_WORDS
            segments.append((f"{word} ", None if label and is_function_word else label))
        is_literal = all(label != 1 for _, label in segments)
        if len(segments) in VUA_WORD_RANGE:
            yield create_sentence("vua", segments, 0 if is_literal else None, default_token_label=0)


def read_flute(directory):
    """Each figurative sentence, and its literal paraphrase."""
    for path in sorted(directory.glob("*.jsonl")):
        for row in map(json.loads, path.read_text("utf-8").splitlines()):
            if row["label"] == "Entailment":
                yield create_sentence("flute", [(attach_clitics(row["hypothesis"]), None)], 1)
                yield create_literal_sentence("flute", attach_clitics(row["premise"]))


def read_cmdag(path):
    """The clause that holds both the tenor and the vehicle: a whole context is a song's verse."""
    sentences = []
    for row in json.loads(path.read_text("utf-8")):
        for clause in re.split(r"[\s。！？；]+", row["context"]):
            before, vehicle, after = clause.partition(row["vehicle"] or "\n")
            if vehicle and row["tenor"] in before + after and len(clause) <= 50:
                segments = [(before, 0), (vehicle, 1), (after, 0)]
                sentences.append(create_sentence("cmdag", segments, 1, default_token_label=0))
    unique = list({sentence.text: sentence for sentence in sentences}.values())
    return random.Random(0).sample(unique, min(len(unique), CMDAG_SAMPLE_SIZE))


def read_captions(path):
    captions = random.Random(0).sample(path.read_text("utf-8").splitlines(), CAPTION_SAMPLE_SIZE)
    return [create_literal_sentence("abc6k", caption) for caption in captions]


def read_sentences(data):
    """Return the training and validation sentences, none of which is in LCC's dev set."""
    dev_texts = {sentence.text for sentence in read_lcc(data / "lcc/dev.csv")}
    lcc_path = data / "lcc/train.csv"
    lcc_pairs = zip(read_lcc(lcc_path), read_lcc(lcc_path, crop=True), strict=True)
    sentences = [
        *read_lines(),
        *(cropped for whole, cropped in lcc_pairs if whole.text not in dev_texts),
        *read_moh_x(data / "moh-x/all.csv"),
        *random.Random(0).sample(list(read_vua(data / "vua/train.csv")), VUA_SAMPLE_SIZE),
        *read_flute(data / "flute"),
        *read_cmdag(data / "cmdag/val.json"),
        *read_captions(data / "abc6k/prompts.txt"),
    ]
    return [sentence for sentence in sentences if sentence.text and sentence.text not in dev_texts]
