"""The optional parameters of a chat request, and what to try when a server rejects one."""

import re
from dataclasses import dataclass, replace
from typing import Any

from trope.models.chat.completion import Completion
from trope.models.chat.schema import OutputSchema

DEFAULT_TOKEN_LIMIT = 1024
REASONING_TOKEN_LIMIT = 16384  # reasoning tokens count against the limit
# Each server reads one of these. Most ignore the other, but OpenAI and Gemini reject it.
THINKING_OFF = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
RESPONSE_FORMAT_ERROR = re.compile(r"response.?format|json.?(schema|object|mode)", re.IGNORECASE)


@dataclass(frozen=True)
class RequestOptions:
    """The optional parameters of a request, on which servers disagree."""

    response_format: str | None = "json_schema"
    # Ollama reads only max_tokens, and OpenAI's reasoning models only max_completion_tokens.
    token_limit_name: str = "max_tokens"
    token_limit: int = DEFAULT_TOKEN_LIMIT
    sends_temperature: bool = True
    thinking_off_names: tuple[str, ...] = ()

    def to_parameters(self, schema: OutputSchema) -> dict[str, Any]:
        """Return the options as entries of the request body."""
        parameters: dict[str, Any] = {self.token_limit_name: self.token_limit}
        if self.sends_temperature:
            parameters["temperature"] = 0
        if self.response_format:
            parameters["response_format"] = {"type": self.response_format}
        if self.response_format == "json_schema":
            envelope = {"name": "answer", "strict": True, "schema": schema.json_schema}
            parameters["response_format"]["json_schema"] = envelope
        return parameters | {name: THINKING_OFF[name] for name in self.thinking_off_names}

    def remove_rejected_option(self, error_text: str) -> "RequestOptions | None":
        """Return the options without one that a server's error names, or None if it names none."""
        accepted_names = tuple(name for name in self.thinking_off_names if name not in error_text)
        if accepted_names and accepted_names != self.thinking_off_names:
            return replace(self, thinking_off_names=accepted_names)
        if self.response_format and RESPONSE_FORMAT_ERROR.search(error_text):
            fallback = "json_object" if self.response_format == "json_schema" else None
            return replace(self, response_format=fallback)
        if self.token_limit_name == "max_tokens" and "max_tokens" in error_text:
            return replace(
                self,
                token_limit_name="max_completion_tokens",
                token_limit=REASONING_TOKEN_LIMIT,
                sends_temperature=False,
            )
        if self.sends_temperature and "temperature" in error_text:
            return replace(self, sends_temperature=False)
        return None


def list_fallback_options(completion: Completion, options: RequestOptions) -> list[RequestOptions]:
    """Return the options to retry with, in order, if `completion` has no answer."""
    if completion.has_runaway_whitespace and not completion.reasoning:
        return []
    thinking_off = replace(options, thinking_off_names=tuple(THINKING_OFF))
    if not completion.is_truncated or options.token_limit == REASONING_TOKEN_LIMIT:
        return [thinking_off]
    higher_limit = replace(options, token_limit=REASONING_TOKEN_LIMIT)
    # Gemini hides its reasoning, and some of its models cannot turn it off.
    return [thinking_off, higher_limit] if completion.reasoning else [higher_limit, thinking_off]
