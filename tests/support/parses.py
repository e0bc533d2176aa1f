"""A spaCy pipeline that replays recorded parses, so that tests need no trained pipeline.

`python -m tests.support.parses` records them again with en_core_web_sm.
"""

import json
from pathlib import Path

import spacy
from spacy.tokens import Doc

PARSES_PATH = Path(__file__).with_name("parses.jsonl")


def load_parses():
    """Map each recorded text to the keyword arguments of its `Doc`."""
    parses = {}
    for line in PARSES_PATH.read_text("utf-8").splitlines():
        row = json.loads(line)
        parses[row.pop("text")] = row
    return parses


RECORDED_PARSES = load_parses()


@spacy.Language.component("recorded_parse")
def replay_parse(doc):
    """Return the recorded parse. Any other text stays unparsed, and so has no pairs."""
    if doc.text in RECORDED_PARSES:
        return Doc(doc.vocab, **RECORDED_PARSES[doc.text])
    return doc


def create_recorded_parser():
    parser = spacy.blank("en")
    parser.meta["name"] = "recorded"
    parser.add_pipe("recorded_parse")
    return parser


def record_parses():
    with PARSES_PATH.open("w", encoding="utf-8") as file:
        for doc in spacy.load("en_core_web_sm").pipe(RECORDED_PARSES):
            row = {
                "text": doc.text,
                "words": [token.text for token in doc],
                "spaces": [bool(token.whitespace_) for token in doc],
                "heads": [token.head.i for token in doc],
                "deps": [token.dep_ for token in doc],
                "pos": [token.pos_ for token in doc],
                "tags": [token.tag_ for token in doc],
            }
            print(json.dumps(row, ensure_ascii=False), file=file)


if __name__ == "__main__":
    record_parses()
