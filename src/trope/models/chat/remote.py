"""A chat model behind an OpenAI-compatible server: OpenAI, Ollama, llama.cpp, vLLM and others."""

import json
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import openai

from trope.data.images import encode_data_url
from trope.errors import TropeError
from trope.models import openai_client
from trope.models.chat.base import (
    FewShotPrompt,
    GenerationRequest,
    GenerationResult,
    StructuredOutput,
)
from trope.models.chat.completion import Completion, parse_completion
from trope.models.chat.request_options import RequestOptions, list_fallback_options
from trope.models.chat.schema import InvalidOutputError, OutputSchema

MAX_CONCURRENT_REQUESTS = 4
MAX_REPAIR_ATTEMPTS = 1
MAX_IMAGE_SIDE = 1024
INTERRUPT_POLL_SECONDS = 0.2
REJECTED_REQUEST_ERRORS = (openai.BadRequestError, openai.UnprocessableEntityError)

Messages = list[dict[str, Any]]


class RemoteChatModel:
    """A served model that implements `ChatModel`.

    It remembers the options that the server accepts, so that later requests do not repeat
    rejected ones.
    """

    is_local = False

    def __init__(self, url: str, name: str, timeout: float) -> None:
        self.name = name
        self._url = url
        self._timeout = timeout
        self._options = RequestOptions()

    def generate(
        self, prompt: FewShotPrompt, requests: Sequence[GenerationRequest]
    ) -> list[GenerationResult]:
        """Return an output or an error for each request."""
        try:
            client = openai_client.create_client(self._url, self._timeout)
        except TropeError as error:
            return [error] * len(requests)
        # After an interrupt, the closed client stops the retries of the requests in flight.
        with client:
            return _map_interruptibly(partial(self._try_request, client, prompt), requests)

    def _try_request(
        self, client: openai.OpenAI, prompt: FewShotPrompt, request: GenerationRequest
    ) -> GenerationResult:
        try:
            with openai_client.translate_api_errors(client):
                return self._generate_output(client, prompt, request)
        except TropeError as error:
            return error

    def _generate_output(
        self, client: openai.OpenAI, prompt: FewShotPrompt, request: GenerationRequest
    ) -> StructuredOutput:
        schema = OutputSchema(request)
        messages = [*prompt.to_messages(), _create_user_message(request)]
        for _ in range(1 + MAX_REPAIR_ATTEMPTS):
            answer = self._request_answer(client, messages, schema)
            try:
                return schema.parse_output(answer)
            except InvalidOutputError as error:
                cause = str(error)
            if answer.strip():  # some servers reject an empty assistant message
                feedback = f"That is invalid: {cause}. {schema.instruction}"
                messages.append({"role": "assistant", "content": answer})
                messages.append({"role": "user", "content": feedback})
            else:
                cause = "the message is empty"
        raise TropeError(
            f"{self.name} twice replied with something other than the requested JSON ({cause})."
            " Use a server that supports json_schema, or a stronger model."
        )

    def _request_answer(
        self, client: openai.OpenAI, messages: Messages, schema: OutputSchema
    ) -> str:
        """Return a complete answer, with retries if reasoning took its place or its tokens."""
        send_request = partial(self._request_completion, client, messages, schema)
        completion, options = send_request(self._options)
        self._options = options
        for fallback in list_fallback_options(completion, options):
            if _extract_answer(completion, schema) is not None or completion.refusal:
                break
            with suppress(*REJECTED_REQUEST_ERRORS):  # the first response's cause is reported
                completion, options = send_request(fallback)

        if completion.refusal:
            raise TropeError(
                f"{self.name} refused ({completion.refusal}). Reword it, or use another model."
            )
        answer = _extract_answer(completion, schema)
        if answer is not None:
            if not options.thinking_off_names:  # else one row would change how the others are read
                self._options = options
            return answer
        if completion.is_truncated:
            raise TropeError(
                f"{self.name} reached its length limit before it finished. Use another model."
            )
        raise TropeError(
            f"{self.name} sent its reasoning and no answer, even with thinking off."
            " Choose a model that does not think first."
        )

    def _request_completion(
        self, client: openai.OpenAI, messages: Any, schema: OutputSchema, options: RequestOptions
    ) -> tuple[Completion, RequestOptions]:
        """Return the completion, and the subset of `options` that the server accepted."""
        while True:
            is_schema_sent = options.response_format == "json_schema"
            sent_messages: Any = messages if is_schema_sent else _add_schema(messages, schema)
            try:
                response = client.chat.completions.with_raw_response.create(
                    model=self.name,
                    messages=sent_messages,
                    extra_body=options.to_parameters(schema),
                )
                return parse_completion(client, response.content), options
            except REJECTED_REQUEST_ERRORS as error:
                remaining_options = options.remove_rejected_option(error.response.text)
                if remaining_options is None:
                    raise
                options = remaining_options


def _extract_answer(completion: Completion, schema: OutputSchema) -> str | None:
    """Return the text that holds the answer, or None if it is truncated or is only reasoning."""
    if completion.is_truncated:
        return None
    if completion.content.strip() or not completion.reasoning:
        return completion.content
    try:
        # A server that applies the schema from the first token files the JSON as reasoning.
        schema.parse_output(completion.reasoning)
    except InvalidOutputError:
        return None
    return completion.reasoning


def _create_user_message(request: GenerationRequest) -> dict[str, Any]:
    text = request.text
    if request.prefilled_fields:
        prefilled_json = json.dumps(dict(request.prefilled_fields), ensure_ascii=False)
        text += f"\nAlready settled: {prefilled_json}"
    if request.image is None:
        return {"role": "user", "content": text}
    image_url = {"url": encode_data_url(request.image, MAX_IMAGE_SIDE)}
    parts = [{"type": "image_url", "image_url": image_url}, {"type": "text", "text": text}]
    return {"role": "user", "content": parts}


def _add_schema(messages: Messages, schema: OutputSchema) -> Messages:
    """Append the schema to the system message, for a request that has no `json_schema`."""
    system_message, *other_messages = messages
    content = f"{system_message['content']}\n{schema.instruction}"
    return [system_message | {"content": content}, *other_messages]


def _map_interruptibly(
    function: Callable[[GenerationRequest], GenerationResult], requests: Sequence[GenerationRequest]
) -> list[GenerationResult]:
    """Map on daemon threads. On Ctrl-C, a `ThreadPoolExecutor` would wait for a hung request."""
    pending = deque(enumerate(requests))
    results: dict[int, GenerationResult] = {}
    unexpected_errors: list[Exception] = []

    def run_worker() -> None:
        while not unexpected_errors:
            try:
                index, request = pending.popleft()
            except IndexError:
                return
            try:
                results[index] = function(request)
            except Exception as error:
                unexpected_errors.append(error)

    worker_count = min(MAX_CONCURRENT_REQUESTS, len(requests))
    workers = [threading.Thread(target=run_worker, daemon=True) for _ in range(worker_count)]
    try:
        for worker in workers:
            worker.start()
        for worker in workers:
            while worker.is_alive():
                worker.join(INTERRUPT_POLL_SECONDS)  # on Windows, Ctrl-C cannot interrupt a join
    finally:
        pending.clear()
    if unexpected_errors:
        raise unexpected_errors[0]
    return [results[index] for index in range(len(requests))]
