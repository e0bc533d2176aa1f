"""Generation through an OpenAI-compatible image service, which cannot be steered."""

import base64
import json
import time
from collections.abc import Sequence
from typing import Any

import openai
from PIL import Image

from trope import progress
from trope.config import Drawing
from trope.data.images import EncodedImage, open_image
from trope.errors import TropeError
from trope.files import compute_fingerprint
from trope.illustration.backends import ImageBackend
from trope.illustration.families import LONG_SCENE_WORDS
from trope.illustration.parser import PromptParser
from trope.illustration.prompt import compose_prompt
from trope.illustration.record import UNSTEERED_NOTE, Illustration
from trope.models import openai_client
from trope.reading.record import Reading

RETRIED_STATUS_CODES = (429, 503)
"""These refuse a request before any work. After any other failure it may have been billed."""
RETRY_DELAYS_SECONDS = (0.5, 1.0)
MAX_RETRY_AFTER_SECONDS = 60


class ServiceBackend(ImageBackend):
    """Requests images from `model` at `url`, and waits `timeout` seconds for each."""

    def __init__(self, url: str, model: str, timeout: float) -> None:
        self._url = url
        self._model = model
        self._timeout = timeout

    def load(self) -> None:
        """Do nothing: the service holds the model."""

    def get_fingerprint(self) -> str:
        return compute_fingerprint(self._url, self._model)

    def check_available(self, drawing: Drawing, parser: PromptParser) -> None:
        """Do nothing: the API has no request that tests a model without billing an image."""

    def get_max_scene_words(self) -> int:
        return LONG_SCENE_WORDS

    def generate_images(
        self,
        reading: Reading,
        drawing: Drawing,
        seeds: Sequence[int],
        parser: PromptParser,
        record_attention: bool = False,
    ) -> list[Illustration]:
        requests = seeds if len(seeds) == 1 else progress.track_progress("Candidates", seeds)
        return [self._generate_image(reading, drawing) for _ in requests]

    def _generate_image(self, reading: Reading, drawing: Drawing) -> Illustration:
        # The API has no negative prompt, and naming an excluded vehicle would add it to the image.
        prompt = compose_prompt(reading.scene, reading.grounding, drawing.style).text
        request = {"model": self._model, "prompt": prompt}
        if drawing.size:
            request["size"] = "{}x{}".format(*drawing.size)
        client = openai_client.create_client(self._url, self._timeout, max_retries=0)
        with client, openai_client.translate_api_errors(client):
            body = _request_base64_image(client, request)
        image = _decode_response(client, body)
        return Illustration(
            **reading.get_reading_fields(),
            picture=image,
            prompt=prompt,
            model=self._model,
            size=image.size,
            style=drawing.style,
            keep_vehicle=drawing.keep_vehicle,
            notes=(f"{UNSTEERED_NOTE} an image service takes no binding, seed or steps.",),
        )


def _request_base64_image(client: openai.OpenAI, request: dict[str, str]) -> bytes:
    try:
        return _send_request(client, request | {"response_format": "b64_json"})
    except openai.BadRequestError as error:
        if "response_format" not in error.message:
            raise
    return _send_request(client, request)  # GPT image models reject the field, and send base64


def _send_request(client: openai.OpenAI, request: dict[str, Any]) -> bytes:
    """Return the response's body. Retry only after one of `RETRIED_STATUS_CODES`."""
    send = client.images.with_raw_response.generate
    for default_delay in RETRY_DELAYS_SECONDS:
        try:
            return send(**request).content
        except openai.APIStatusError as error:
            if error.status_code not in RETRIED_STATUS_CODES:
                raise
            time.sleep(_get_retry_delay(error, default_delay))
    return send(**request).content


def _get_retry_delay(error: openai.APIStatusError, default_delay: float) -> float:
    try:
        delay = float(error.response.headers.get("retry-after", ""))
    except ValueError:
        return default_delay
    return delay if 0 < delay <= MAX_RETRY_AFTER_SECONDS else default_delay


def _decode_response(client: openai.OpenAI, body: bytes) -> Image.Image:
    try:
        payload = json.loads(body)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise TropeError("The image service's response is not a JSON object. Check `Drawing.url`.")
    if payload.get("error") and not payload.get("data"):
        message = openai_client.sanitize_message(
            client, openai_client.extract_error_message(payload)
        )
        raise TropeError(f"The image service reported {message!r}. Check its log, or try again.")
    try:
        content = base64.b64decode(payload["data"][0]["b64_json"])
    except (LookupError, TypeError, ValueError):
        raise TropeError(
            "The image service sent no image. It must support response_format b64_json."
        ) from None
    try:
        return open_image(EncodedImage(content))
    except TropeError:
        raise TropeError(
            "The image service sent data that cannot be decoded as an image. Check its log."
        ) from None
