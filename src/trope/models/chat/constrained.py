"""Greedy decoding of JSON objects under each field's grammar and banned words."""

import json
import re
from collections.abc import Container, Generator, Iterator, Mapping
from typing import Any, TypeVar

import torch
from llguidance import LLMatcher, LLTokenizer
from torch import Tensor

from trope.errors import TropeError
from trope.models.chat.base import GenerationRequest, GenerationResult, StructuredOutput
from trope.models.chat.decoding import Decoder

MAX_BACKTRACKS = 30
MAX_CANDIDATE_TOKENS = 100

T = TypeVar("T")
DecodingCoroutine = Generator[list[int], Tensor, T]
"""Yields its tokens so far, receives the model's next-token logits, and returns its result."""


def decode_batch(
    decoder: Decoder, coroutines: list[DecodingCoroutine[StructuredOutput]], context_length: int
) -> list[GenerationResult]:
    """Run the coroutines to completion, with one forward pass for all of them at each step.

    Args:
        decoder: holds the prefix that the coroutines' tokens follow.
        coroutines: from `decode_object`.
        context_length: the model's maximum number of tokens. A longer sequence is an error.

    Returns:
        Each coroutine's output, or the error that it raised.
    """
    decoder.reset()
    results: dict[int, GenerationResult] = {}
    pending_logits: dict[int, Any] = dict.fromkeys(range(len(coroutines)))
    while True:
        sequences = {}
        for index, logits in pending_logits.items():
            try:
                tokens = coroutines[index].send(logits)
                _require_context_fits(len(decoder.prefix) + len(tokens), context_length)
                sequences[index] = tokens
            except StopIteration as stop:
                results[index] = stop.value
            except TropeError as error:
                results[index] = error
        if not sequences:
            return [results[index] for index in range(len(coroutines))]
        batch_logits = decoder.compute_next_logits(sequences).cpu()
        pending_logits = dict(zip(sequences, batch_logits, strict=True))


def decode_object(
    tokenizer: LLTokenizer, tokens: list[int], request: GenerationRequest, model_name: str
) -> DecodingCoroutine[StructuredOutput]:
    """Generate the request's fields in order, after the prompt's `tokens`.

    Raises:
        TropeError: if a field's grammar cannot be satisfied, or the logits contain NaN.
    """
    output: StructuredOutput = {}
    for field in request.fields:
        opening = " " if output else "{"
        key_text = f'{opening}"{field.name}": '
        if field.name in request.prefilled_fields:
            output[field.name] = request.prefilled_fields[field.name]
            value_text = json.dumps(output[field.name], ensure_ascii=False)
            tokens = tokens + tokenizer.tokenize_str(f"{key_text}{value_text},")
            continue

        closing = "}" if field is request.fields[-1] else ","
        start_rule = f'start: {json.dumps(key_text)} value "{closing}"'
        matcher = LLMatcher(tokenizer, f"{start_rule}\n{field.build_grammar(output)}", log_level=0)
        banned_words = _compile_banned_words(field.build_banned_pattern(output))
        field_tokens = yield from _decode_field(
            tokenizer, tokens, matcher, banned_words, field.logit_penalties
        )
        if matcher.is_error():
            cause = matcher.get_error().splitlines()[0]
            raise TropeError(f"{model_name} could not generate the field {field.name!r}: {cause}.")
        field_text = tokenizer.decode_str(field_tokens)
        output[field.name] = json.loads(field_text[len(key_text) : -len(closing)])
        tokens = tokens + field_tokens
    return output


def _require_context_fits(token_count: int, context_length: int) -> None:
    if token_count > context_length:
        raise TropeError(
            f"The text and its output exceed the chat model's context of {context_length} tokens."
            " Shorten the text, or use another model."
        )


def _compile_banned_words(pattern: str) -> re.Pattern[str] | None:
    """Match `pattern` as whole words, except in a JSON key."""
    return re.compile(rf'\b({pattern})\b(?!": )', re.IGNORECASE) if pattern else None


def _decode_field(
    tokenizer: LLTokenizer,
    context: list[int],
    matcher: LLMatcher,
    banned_words: re.Pattern[str] | None,
    logit_penalties: Mapping[str, float],
) -> DecodingCoroutine[list[int]]:
    """Generate tokens until `matcher` stops, and backtrack over each banned word."""
    tokens: list[int] = []
    rejected: set[tuple[int, int]] = set()  # (position, token)
    backtrack_count = 0  # a token that the grammar forces comes back, however often it is rejected
    while not matcher.is_stopped():
        new_tokens = matcher.compute_ff_tokens()  # forced by the grammar, so no forward pass
        if not new_tokens:
            logits = yield context + tokens
            for word, penalty in logit_penalties.items():
                logits[tokenizer.tokenize_str(word)[0]] -= penalty
            new_tokens = [_select_token(logits, matcher, len(tokens), rejected)]
        matcher.consume_tokens(new_tokens)
        tokens += new_tokens

        match = banned_words.search(tokenizer.decode_str(tokens)) if banned_words else None
        if match and backtrack_count < MAX_BACKTRACKS:
            backtrack_count += 1
            # Rejecting only the word's last token would produce a misspelling of it.
            word_start = _find_token_index(tokenizer, tokens, match.start())
            rejected.add((word_start, tokens[word_start]))
            matcher.rollback(len(tokens) - word_start)
            del tokens[word_start:]
    return tokens


def _find_token_index(tokenizer: LLTokenizer, tokens: list[int], character_index: int) -> int:
    """Return the index of the token that contains the decoded text's `character_index`."""
    index = 0
    while len(tokenizer.decode_str(tokens[: index + 1])) <= character_index:
        index += 1
    return index


def _select_token(
    logits: Tensor, matcher: LLMatcher, position: int, rejected: Container[tuple[int, int]]
) -> int:
    """Return the most probable allowed token, preferring one not yet rejected at `position`."""
    candidates = []
    for token in _iter_allowed_tokens(logits, matcher):
        if (position, token) not in rejected:
            return token
        candidates.append(token)
    return candidates[0]


def _iter_allowed_tokens(logits: Tensor, matcher: LLMatcher) -> Iterator[int]:
    """Yield the tokens that the grammar allows, most probable first."""
    top_token = int(logits.argmax())
    if logits[top_token].isnan():  # argmax ranks NaN above every number
        raise TropeError('The chat model\'s logits contain NaN. Use `precision="float32"`.')
    if matcher.validate_tokens([top_token]):  # far cheaper than a mask of the whole vocabulary
        yield top_token
    mask = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)
    allowed_tokens = mask[: len(logits)].nonzero()[:, 0]
    ranking = logits[allowed_tokens].topk(min(len(allowed_tokens), MAX_CANDIDATE_TOKENS))
    yield from allowed_tokens[ranking.indices].tolist()
