"""MiniLM's tokenizer on SentencePiece, which loads it in half the time of `tokenizers`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

MODEL_FILE = "sentencepiece.bpe.model"
START_ID, PADDING_ID, END_ID, UNKNOWN_ID = range(4)
ID_OFFSET = 1
"""The model's id of an ordinary piece, minus SentencePiece's."""
WORD_START = "▁"


class TokenizedText(NamedTuple):
    ids: list[int]
    offsets: np.ndarray
    """(token, 2): each token's character span, which is empty for a special token."""


class MinilmTokenizer:
    """Gives the ids of transformers' tokenizer, except that a text cannot spell a special token."""

    def __init__(self, directory: Path) -> None:
        from sentencepiece import SentencePieceProcessor

        model = (directory / MODEL_FILE).read_bytes()
        self._processor = SentencePieceProcessor(model_proto=model)

    def tokenize(self, text: str, max_tokens: int) -> TokenizedText:
        """Return at most `max_tokens` tokens of `text`, the start and end tokens included."""
        encoding = self._processor.encode_as_offset_mapping(text)
        pieces = zip(encoding["ids"], encoding["pieces"], encoding["offsets"], strict=True)
        ids, offsets = [START_ID], [(0, 0)]
        for piece_id, piece, (start, end) in list(pieces)[: max_tokens - 2]:
            is_unknown = piece_id == self._processor.unk_id()
            ids.append(UNKNOWN_ID if is_unknown else piece_id + ID_OFFSET)
            # As in transformers, a bare word start belongs to the character after it.
            offsets.append((end, end + 1) if piece == WORD_START else (start, end))
        return TokenizedText([*ids, END_ID], np.array([*offsets, (0, 0)]))
