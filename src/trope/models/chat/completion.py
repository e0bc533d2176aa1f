"""Parsing a chat completion, in the layouts that OpenAI-compatible servers really send."""

import json
from dataclasses import dataclass
from typing import Any

import openai
import pydantic

from trope.errors import TropeError
from trope.models.openai_client import describe_server, extract_error_message, sanitize_message

# Unlike the json module, it rejects lone surrogates, which no output file could store.
JSON_PARSER: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(Any)
MIN_RUNAWAY_WHITESPACE = 32


@dataclass(frozen=True)
class Completion:
    """The first choice of a chat completion.

    Attributes:
        content: the answer, without any reasoning.
        reasoning: the reasoning text, if the server shows it.
        refusal: why the model or a content filter refused, or "".
        is_truncated: whether generation stopped at the token limit.
    """

    content: str
    reasoning: str
    refusal: str
    is_truncated: bool

    @property
    def has_runaway_whitespace(self) -> bool:
        """Whether the model looped on whitespace, as JSON mode allows; no higher limit helps."""
        return len(self.content) - len(self.content.rstrip()) >= MIN_RUNAWAY_WHITESPACE


def parse_completion(client: openai.OpenAI, body: bytes) -> Completion:
    """Parse the body of a successful response to `client`.

    Raises:
        TropeError: if the body is empty, is not a chat completion, or reports an error.
    """
    server = describe_server(client)
    if not body.strip():
        raise TropeError(f"{server} sent an empty response. Check its log, or try again.")
    try:
        document = JSON_PARSER.validate_json(body)
    except pydantic.ValidationError:
        excerpt = sanitize_message(client, body.decode(errors="replace").strip())
        raise TropeError(
            f"{server} sent a response that is not JSON: {excerpt!r}."
            " Check its log, and that the URL ends in /v1."
        ) from None

    document = _get_first_object(document)
    choice = _get_first_object(document.get("choices"))
    error = document.get("error") or choice.get("error")
    if error or choice.get("finish_reason") == "error":
        cause = sanitize_message(client, extract_error_message(error))
        raise TropeError(f"{server} reported an error: {cause}. Check its log, or try again.")
    if not choice:
        excerpt = sanitize_message(client, extract_error_message(document))
        raise TropeError(
            f"{server} sent no chat completion ({excerpt}). Check that the URL ends in /v1."
        )
    message = _get_first_object(choice.get("message"))
    finish_reason = choice.get("finish_reason")
    if not message and finish_reason not in ("length", "content_filter"):
        raise TropeError(f"{server} sent a completion with no message. Check its log.")

    content, inline_reasoning = _split_content(message.get("content"))
    reasoning = message.get("reasoning_content") or message.get("reasoning") or inline_reasoning
    refusal = message.get("refusal") or ""
    if finish_reason == "content_filter":
        refusal = refusal or "content filter"
    return Completion(
        content=content,
        reasoning=str(reasoning).strip(),
        refusal=sanitize_message(client, str(refusal)),
        is_truncated=finish_reason == "length",
    )


def _get_first_object(value: Any) -> dict[str, Any]:
    """Return a JSON object itself, or the first of a list, or an empty one for any other value."""
    if isinstance(value, list) and value:
        value = value[0]
    return value if isinstance(value, dict) else {}


def _split_content(content: Any) -> tuple[str, str]:
    """Return the answer and the reasoning that a message's `content` holds."""
    if isinstance(content, list):  # Mistral sends parts of type "text" and "thinking"
        parts = [part for part in content if isinstance(part, dict)]
        return _join_text(parts), "".join(_join_text(part.get("thinking")) for part in parts)
    if not isinstance(content, str):
        return ("" if content is None else json.dumps(content)), ""
    reasoning, closing_tag, answer = content.rpartition("</think>")
    if not closing_tag and content.lstrip().startswith("<think>"):
        return "", content
    return answer, reasoning.replace("<think>", "")


def _join_text(parts: Any) -> str:
    """Concatenate the text parts of a list, or return a string itself."""
    if not isinstance(parts, list):
        return parts if isinstance(parts, str) else ""
    texts = []
    for part in parts:
        if isinstance(part, dict) and part.get("type", "text") in ("text", "output_text"):
            texts.append(str(part.get("text") or ""))
    return "".join(texts)
