"""`Reader`, which owns the chat model that reads metaphors."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, overload

from trope import progress
from trope.config import Chat
from trope.data.paths import is_directory
from trope.errors import TropeError
from trope.files import compute_fingerprint
from trope.models.chat.base import ChatModel
from trope.models.chat.factory import create_chat_model
from trope.reading.generation import create_reading, generate_readings, generate_scene
from trope.reading.options import ReadingOptions
from trope.reading.prompt import create_prompt
from trope.reading.record import COMPOSITIONS, MAX_SCENE_WORDS, Reading
from trope.reading.request import (
    ContextInput,
    ReadingRequest,
    create_request,
    create_rewrite_request,
    list_contexts,
)
from trope.records import Failure, unwrap_single_result

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
BATCH_SIZE = 16


class Reader:
    """Reads metaphors into tenor, vehicle, grounding and scene.

    A reader owns its chat model, and loads it on first use. It is thread safe. Create one with
    `from_pretrained`.

    Attributes:
        config: the model, server, device and precision.
    """

    def __init__(self, config: Chat) -> None:
        self.config = config
        self._model_name = config.model or DEFAULT_MODEL
        self._model: ChatModel | None = None
        self._revision: str | None = None
        self._load_lock = threading.Lock()

    @classmethod
    def from_pretrained(
        cls,
        model: str | os.PathLike[str] | None = None,
        *,
        url: str | None = None,
        device: str = "auto",
        precision: str = "auto",
        timeout: float = 120,
    ) -> "Reader":
        """Create a reader. No weights are loaded until `read` or `load` is called.

        Args:
            model: a chat model's hub id or directory, or its name on the server at `url`. By
                default, one multilingual model.
            url: an OpenAI-compatible server. Its key is read from `TROPE_API_KEY`.
            device: "auto", "cpu", "cuda", "cuda:N" or "mps".
            precision: "auto", "float32", "bfloat16" or "float16".
            timeout: the seconds to wait for each response of a server.

        Returns:
            A new reader, which shares no weights with any other.

        Raises:
            TropeError: if `url`, `precision` or `timeout` is invalid, or `url` has no `model`.
        """
        name = None if model is None else os.fspath(model)
        return cls(Chat(name, url, device, precision, timeout))

    def __repr__(self) -> str:
        return f"Reader({self.config!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process, such as a Ray worker, loads its own weights.
        return type(self), (self.config,)

    def load(self, language: str | None = None) -> "Reader":
        """Load the model now instead of on first use.

        Args:
            language: has no effect, since one model reads every language.

        Returns:
            This reader.

        Raises:
            TropeError: if the model cannot be loaded.
        """
        self.get_chat_model()
        return self

    def get_chat_model(self, language: str | None = None) -> ChatModel:
        """Return the chat model, to run another prompt on it. It is loaded if necessary.

        Args:
            language: has no effect, since one model reads every language.

        Raises:
            TropeError: if the model cannot be loaded.
        """
        with self._load_lock:
            if self._model is None:
                self._model = create_chat_model(self.config, self._model_name)
                self._revision = self._get_loaded_revision()
            return self._model

    def get_fingerprint(self, text: str | None = None) -> str:
        """Return a hash of the model, its weights and the prompts.

        Args:
            text: has no effect, since one model reads every language.

        Returns:
            A hexadecimal digest. For a loaded model it describes the weights in memory, even if
            their files have changed since.
        """
        prompts = [create_prompt(composition) for composition in COMPOSITIONS]
        if self.config.url:
            return compute_fingerprint(self._model_name, self.config.url, prompts)
        revision = self._revision or self._resolve_revision()
        return compute_fingerprint(
            self._model_name, revision, self.config.device, self.config.precision, prompts
        )

    @overload
    def read(  # type: ignore[overload-overlap]
        self,
        text: str,
        *,
        culture: str | None = None,
        readings: int = 1,
        grounding: str | None = None,
        scene: str | None = None,
        tenor: str | None = None,
        vehicle: str | Sequence[str] | None = None,
        keep_vehicle: bool = False,
        composition: str = "meaning",
        context: ContextInput = None,
        max_scene_words: int = MAX_SCENE_WORDS,
    ) -> Reading: ...
    @overload
    def read(
        self,
        text: Iterable[str],
        *,
        culture: str | None = None,
        readings: int = 1,
        grounding: str | None = None,
        scene: str | None = None,
        tenor: str | None = None,
        vehicle: str | Sequence[str] | None = None,
        keep_vehicle: bool = False,
        composition: str = "meaning",
        context: ContextInput = None,
        max_scene_words: int = MAX_SCENE_WORDS,
    ) -> list[Reading | Failure]: ...
    def read(
        self,
        text: str | Iterable[str],
        *,
        culture: str | None = None,
        readings: int = 1,
        grounding: str | None = None,
        scene: str | None = None,
        tenor: str | None = None,
        vehicle: str | Sequence[str] | None = None,
        keep_vehicle: bool = False,
        composition: str = "meaning",
        context: ContextInput = None,
        max_scene_words: int = MAX_SCENE_WORDS,
    ) -> Reading | list[Reading | Failure]:
        """Read one sentence or many.

        Args:
            text: a sentence, or an iterable of sentences.
            culture: the code of the language whose associations apply, such as "en", "zh" or "es".
                By default, each text's own.
            readings: the maximum number of concepts, from 1 to 10. All but the first are in
                `Reading.alternatives`.
            grounding: the grounding to use. With `scene` too, no model is loaded.
            scene: the scene to use.
            tenor: the tenor to use.
            vehicle: the vehicle, or several, to use.
            keep_vehicle: whether the scene shows the vehicle.
            composition: "meaning" shows the grounding without the vehicle, "fusion" merges tenor
                and vehicle into one object, and "juxtaposition" shows them side by side.
            context: neighbouring sentences or notes on characters: one string for all sentences,
                or a string or None for each.
            max_scene_words: the maximum length of a scene, from 10 to 200 words.

        Returns:
            A `Reading` for one sentence. For an iterable, a list in the same order, with a
            `Failure` for each sentence that could not be read.

        Raises:
            TropeError: if an option is invalid, or a single sentence cannot be read.
        """
        options = ReadingOptions(
            culture=culture,
            readings=readings,
            grounding=grounding,
            scene=scene,
            tenor=tenor,
            vehicle=vehicle,
            keep_vehicle=keep_vehicle,
            composition=composition,
            max_scene_words=max_scene_words,
        )
        texts = [text] if isinstance(text, str) else list(text)
        results = self._read_texts(texts, list_contexts(context, len(texts)), options)
        return unwrap_single_result(results) if isinstance(text, str) else results

    def rewrite_scene(
        self, reading: Reading, feedback: str, max_scene_words: int = MAX_SCENE_WORDS
    ) -> Reading:
        """Write another scene for a reading.

        Args:
            reading: the reading whose scene was rejected.
            feedback: what is wrong with the scene or with its image.
            max_scene_words: the maximum length of the new scene, from 10 to 200 words.

        Returns:
            A reading with a different scene. Its other fields are those of `reading`.

        Raises:
            TropeError: if an argument is invalid, or the model gives no other valid scene.
        """
        request = create_rewrite_request(reading, feedback, max_scene_words)
        scene = generate_scene(self.get_chat_model(), request)
        return replace(Reading(**reading.get_reading_fields()), scene=scene)

    def _read_texts(
        self, texts: list[str], contexts: list[str | None], options: ReadingOptions
    ) -> list[Reading | Failure]:
        results: dict[int, Reading | TropeError] = {}
        requests: dict[int, ReadingRequest] = {}
        for index, (text, context) in enumerate(zip(texts, contexts, strict=True)):
            try:
                requests[index] = create_request(text, context, options)
            except TropeError as error:
                results[index] = error

        progress.report_progress("Reading", len(results), len(texts))
        readings = self._iter_results(list(requests.values()), options)
        for index, result in zip(requests, readings, strict=True):
            results[index] = result
            progress.report_progress("Reading", len(results), len(texts))
        return [_convert_result(text, results[index]) for index, text in enumerate(texts)]

    def _iter_results(
        self, requests: list[ReadingRequest], options: ReadingOptions
    ) -> Iterator[Reading | TropeError]:
        """Yield the result of each request, one batch at a time."""
        if not requests or not options.needs_model:
            for request in requests:
                yield create_reading(request, request.user_fields, None)
            return
        try:
            model = self.get_chat_model()
        except TropeError as error:
            yield from [error] * len(requests)
            return
        for start in range(0, len(requests), BATCH_SIZE):
            batch = requests[start : start + BATCH_SIZE]
            yield from generate_readings(model, batch, options.readings)

    def _get_loaded_revision(self) -> str | None:
        if self.config.url:
            return None
        from trope.models import hub

        if not hub.is_on_disk(self._model_name):
            return self._revision
        return hub.get_revision(self._model_name, "reader")

    def _resolve_revision(self) -> str:
        """Return the revision that the model would be loaded from now."""
        from trope.models import hub

        with suppress(TropeError):  # reading then fails with the cause
            revision = hub.get_revision(self._model_name, "reader")
            if not is_directory(self._model_name):  # whose files may change before they are loaded
                self._revision = revision
            return revision
        return "unavailable"


def _convert_result(text: object, result: Reading | TropeError) -> Reading | Failure:
    if isinstance(result, TropeError):
        return Failure(text if isinstance(text, str) else None, str(result))
    return result
