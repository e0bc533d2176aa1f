"""A chat model that runs in this process, with constrained decoding."""

import sys
import threading
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import llguidance.hf
import torch
from jinja2 import TemplateError

from trope.errors import TropeError
from trope.models import causal, hub, kernels, quantization
from trope.models.chat.base import FewShotPrompt, GenerationRequest, GenerationResult
from trope.models.chat.constrained import decode_batch, decode_object
from trope.models.chat.decoding import Decoder, count_common_prefix, create_decoder
from trope.models.device import DeviceConfig, resolve_device, supports_bfloat16

BATCH_SIZE = 16
MAX_BATCH_BYTES = 8000
"""Bounds the memory of the KV cache. UTF-8 bytes follow the token count better than characters."""
FIXED_DATE_MACRO = "{%- macro strftime_now(format) -%}01 January 2026{%- endmacro -%}"
"""Some templates state today's date, which would change the prefix and the output every day."""


class LocalChatModel:
    """A transformers causal language model that implements `ChatModel`.

    It keeps the KV cache of the latest few-shot prompt in memory, and on a CPU that of every
    prompt on disk. A lock gives each batch exclusive use of the cache and of the tokenizer.
    """

    is_local = True

    def __init__(
        self, name: str, model: Any, tokenizer: Any, device_config: DeviceConfig, revision: str
    ) -> None:
        self.name = name
        self.model = model
        self.tokenizer = tokenizer
        self.device_config = device_config
        self._fingerprint = None  # a GPU computes a prefix faster than it is read from disk
        if device_config.device.type == "cpu":
            self._fingerprint = repr((revision, device_config, quantization.FORMAT_VERSION))
        self._grammar_tokenizer = llguidance.hf.from_tokenizer(tokenizer)
        self._decoder: Decoder | None = None
        self._lock = threading.Lock()

    @classmethod
    def from_pretrained(
        cls, name: str, device: str, precision: str, parameter: str
    ) -> "LocalChatModel":
        """Load a model.

        Args:
            name: a hub id or a directory.
            device: see `resolve_device`.
            precision: see `resolve_device`. "auto" quantizes a large model on a CPU, and is
                bfloat16 on a GPU that has it, since some models overflow in float16.
            parameter: the parameter with which the user chooses this model, for error messages.

        Raises:
            TropeError: if the model cannot be loaded or has no chat template.
        """
        device_config = resolve_device(device, precision)
        tokenizer = hub.load_tokenizer(name, parameter)
        if not tokenizer.chat_template:
            raise TropeError(
                f"{name} is not a chat model. Give `{parameter}` an instruction-tuned model, or a"
                " student that was distilled with `whole=True`."
            )
        revision = repr((name, hub.get_revision(name, parameter)))
        if precision == "auto" and device_config.device.type == "cpu":
            load_model = partial(causal.load_model, name, parameter, "auto")
            model = load_model()
            if model.num_parameters() < quantization.MIN_MODEL_SIZE:
                model, cpu_precision = model.float(), "float32"
            else:
                model = quantization.load_quantized_model(load_model, revision)
                cpu_precision = "quantized"
            return cls(name, model, tokenizer, DeviceConfig(model.device, cpu_precision), revision)
        if precision == "auto" and supports_bfloat16(device_config.device):
            device_config = DeviceConfig(device_config.device, "bfloat16")
        model = causal.load_model(name, parameter, device_config.dtype).to(device_config.device)
        return cls(name, model, tokenizer, device_config, revision)

    def generate(
        self, prompt: FewShotPrompt, requests: Sequence[GenerationRequest]
    ) -> list[GenerationResult]:
        """Return an output or an error for each request.

        Raises:
            TropeError: if a request has an image.
        """
        if any(request.image for request in requests):
            raise TropeError("A local chat model accepts no images. Serve it, and give its URL.")
        results: list[GenerationResult] = []
        for batch in _iter_batches(requests):
            with self._lock, torch.inference_mode(), kernels.use_fast_linear(self.device_config):
                results += self._generate_batch(prompt, batch)
        return results

    def _generate_batch(
        self, prompt: FewShotPrompt, requests: Sequence[GenerationRequest]
    ) -> list[GenerationResult]:
        prefix = self._encode_prefix(prompt)
        if self._decoder is None or self._decoder.prefix != prefix:
            self._decoder = None  # frees its cache first
            self._decoder = create_decoder(self.model, prefix, self._fingerprint)
        coroutines = []
        for request in requests:
            tokens = self.encode_chat(prompt, request.text)[len(prefix) :]
            coroutines.append(decode_object(self._grammar_tokenizer, tokens, request, self.name))
        context_length = getattr(self.model.config, "max_position_embeddings", None) or sys.maxsize
        return decode_batch(self._decoder, coroutines, context_length)

    def _encode_prefix(self, prompt: FewShotPrompt) -> list[int]:
        """Return the tokens that precede every request's text, whatever the chat template."""
        first = self.encode_chat(prompt, "A")
        second = self.encode_chat(prompt, "1")
        # The last shared token may merge with the start of another text.
        return first[: count_common_prefix(first, second)][:-1]

    def encode_chat(self, prompt: FewShotPrompt, text: str) -> list[int]:
        """Return the tokens of `prompt` and the user's `text`, up to the start of the reply."""
        user_message = {"role": "user", "content": self._escape_special_tokens(text)}
        messages = [*prompt.to_messages(), user_message]
        try:
            return self._apply_chat_template(messages)
        except TemplateError:  # some templates, such as Gemma 2's, have no system role
            messages[1]["content"] = f"{prompt.instructions}\n\n{messages[1]['content']}"
            return self._apply_chat_template(messages[1:])

    def _apply_chat_template(self, messages: list[dict[str, Any]]) -> list[int]:
        return self.tokenizer.apply_chat_template(
            messages,
            chat_template=FIXED_DATE_MACRO + self.tokenizer.get_chat_template(),
            add_generation_prompt=True,
            enable_thinking=False,
            return_dict=False,
        )

    def _escape_special_tokens(self, text: str) -> str:
        """Insert spaces into special tokens, so that a user's text cannot end its message."""
        for special_token in self.tokenizer.get_added_vocab():
            if special_token.strip() and special_token in text:
                text = text.replace(special_token, " ".join(special_token))
        return text


def _iter_batches(requests: Sequence[GenerationRequest]) -> Iterator[list[GenerationRequest]]:
    batch: list[GenerationRequest] = []
    batch_bytes = 0
    for request in requests:
        request_bytes = len(request.text.encode(errors="replace"))
        if batch and (len(batch) == BATCH_SIZE or batch_bytes + request_bytes > MAX_BATCH_BYTES):
            yield batch
            batch, batch_bytes = [], 0
        batch.append(request)
        batch_bytes += request_bytes
    if batch:
        yield batch
