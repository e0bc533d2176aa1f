"""SmolVLM behind an OpenAI-compatible server on loopback, for multiple-choice requests.

    python -m tests.support.vision_server

It decodes greedily under the request's JSON schema, as llama.cpp and vLLM do. The schema must have
one property, an enum of strings.
"""

import base64
import io
import json
import threading
from functools import lru_cache

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from tests.support.server import ScriptedServer, create_chat_reply
from trope.models import kernels
from trope.models.device import resolve_device

SMOLVLM = "HuggingFaceTB/SmolVLM-500M-Instruct"
IMAGE_TOKEN = "<image>"
IMAGE_SIDE = 512
CACHED_IMAGE_COUNT = 8


class SmolVlmResponder:
    """A function for `ScriptedServer.script`. Each image is encoded once, as one tile."""

    def __init__(self):
        self._processor = AutoProcessor.from_pretrained(
            SMOLVLM, do_image_splitting=False, size={"longest_edge": IMAGE_SIDE}
        )
        self._model = AutoModelForImageTextToText.from_pretrained(SMOLVLM, dtype=torch.float32)
        self._get_prefix_cache = lru_cache(CACHED_IMAGE_COUNT)(self._encode_prefix)
        self._lock = threading.Lock()

    def __call__(self, request):
        schema = request["response_format"]["json_schema"]["schema"]
        ((key, key_schema),) = schema["properties"].items()
        system_message, user_message = request["messages"]
        image_part, text_part = user_message["content"]
        messages = [system_message, {"role": "user", "content": [{"type": "image"}, text_part]}]
        prompt = self._processor.apply_chat_template(messages, add_generation_prompt=True)
        prefix, suffix = prompt.split(IMAGE_TOKEN)

        fast_linear = kernels.use_fast_linear(resolve_device("cpu", "float32"))
        with self._lock, torch.no_grad(), fast_linear:
            cache = self._get_prefix_cache(prefix + IMAGE_TOKEN, image_part["image_url"]["url"])
            prefix_length = cache.get_seq_length()
            answer_start = f' {{{json.dumps(key)}: "'
            answer = self._decode_choice(suffix + answer_start, key_schema["enum"], cache)
            cache.crop(prefix_length - cache.get_seq_length())
        return create_chat_reply({key: answer})

    def _encode_prefix(self, prefix, data_url):
        image = Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2])))
        inputs = self._processor(text=prefix, images=[image], return_tensors="pt")
        return self._model(**inputs, use_cache=True, logits_to_keep=1).cache

    def _decode_choice(self, text, choices, cache):
        """Take the likeliest token that continues one of `choices`, until one choice is left."""
        remaining = {choice: self._tokenize(choice + '"') for choice in choices}
        input_ids = self._tokenize(text)
        while len(remaining) > 1:
            output = self._model(torch.tensor([input_ids]), cache=cache, logits_to_keep=1)
            allowed_ids = [token_ids[0] for token_ids in remaining.values()]
            best_id = allowed_ids[output.logits[0, -1, allowed_ids].argmax()]
            remaining = {choice: ids[1:] for choice, ids in remaining.items() if ids[0] == best_id}
            input_ids = [best_id]
        return next(iter(remaining))

    def _tokenize(self, text):
        return self._processor.tokenizer.encode(text, add_special_tokens=False)


if __name__ == "__main__":
    with ScriptedServer() as server:
        server.script = [SmolVlmResponder()]
        print(server.url, flush=True)
        server.stopped.wait()
