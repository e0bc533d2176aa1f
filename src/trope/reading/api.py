"""`trope.explain`, and the cached readers behind it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import overload

from trope.config import Chat
from trope.data.frames import is_in_memory_table
from trope.data.paths import is_directory
from trope.data.sources import SENTENCE_COLUMNS, iter_sentences
from trope.data.tables import TableSources, list_sources
from trope.errors import TropeError
from trope.models import registry
from trope.reading.reader import Reader
from trope.reading.record import MAX_SCENE_WORDS, Reading
from trope.reading.request import ContextInput
from trope.records import Failure

ReaderInput = str | os.PathLike[str] | Chat | Reader | None
"""A chat model's hub id or directory, its configuration, a `Reader`, or None for the default."""


@overload
def explain(  # type: ignore[overload-overlap]
    text: str,
    *,
    reader: ReaderInput = None,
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
    text_column: str | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> Reading: ...
@overload
def explain(
    text: Iterable[str] | TableSources,
    *,
    reader: ReaderInput = None,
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
    text_column: str | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> list[Reading | Failure]: ...
def explain(
    text: str | Iterable[str] | TableSources,
    *,
    reader: ReaderInput = None,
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
    text_column: str | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> Reading | list[Reading | Failure]:
    """Read metaphors into tenor, vehicle, grounding and scene.

    The model stays loaded for later calls, until `trope.unload_models()`.

    Args:
        text: a sentence, an iterable of sentences, or tables: a DataFrame or another in-memory
            table, a `pathlib.Path` or a `TableFile`. A `str` is always a sentence.
        reader: a chat model's hub id or directory, a `Chat`, which can also name a server, or a
            `Reader`. By default, one multilingual model.
        culture: the code of the language whose associations apply, such as "en", "zh" or "es". By
            default, each text's own.
        readings: the maximum number of concepts, from 1 to 10. All but the first are in
            `Reading.alternatives`.
        grounding: the grounding to use. With `scene` too, no model is loaded.
        scene: the scene to use.
        tenor: the tenor to use.
        vehicle: the vehicle, or several, to use.
        keep_vehicle: whether the scene shows the vehicle.
        composition: "meaning" shows the grounding without the vehicle, "fusion" merges tenor and
            vehicle into one object, and "juxtaposition" shows them side by side.
        context: neighbouring sentences or notes on characters: one string for all sentences, or a
            string or None for each.
        max_scene_words: the maximum length of a scene, from 10 to 200 words.
        text_column: the tables' column of sentences. By default text, sentence or metaphor.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "float16".

    Returns:
        A `Reading` for one sentence. Otherwise a list in the input's order, with a `Failure` for
        each sentence that could not be read.

    Raises:
        TropeError: if an option is invalid or contradicts `reader`, a table cannot be read, or a
            single sentence cannot be read.
    """
    resolved_reader = get_reader(reader, device, precision)
    _require_setting("device", device, resolved_reader.config.device)
    _require_setting("precision", precision, resolved_reader.config.precision)
    return resolved_reader.read(
        text if isinstance(text, str) else _collect_sentences(text, text_column),
        culture=culture,
        readings=readings,
        grounding=grounding,
        scene=scene,
        tenor=tenor,
        vehicle=vehicle,
        keep_vehicle=keep_vehicle,
        composition=composition,
        context=context,
        max_scene_words=max_scene_words,
    )


def get_reader(reader: ReaderInput = None, device: str = "auto", precision: str = "auto") -> Reader:
    """Return the `Reader` that a `reader` argument stands for, without loading its weights.

    Args:
        reader: a `Reader` is returned as it is. A local model's reader comes from the registry.
        device: applies unless `reader` specifies its own.
        precision: applies unless `reader` specifies its own.

    Raises:
        TropeError: if `precision` is invalid.
    """
    if isinstance(reader, Reader):
        return reader
    config = reader if isinstance(reader, Chat) else Chat(os.fspath(reader) if reader else None)
    if config.device == "auto":
        config = replace(config, device=device)
    if config.precision == "auto":
        config = replace(config, precision=precision)
    if config.url:  # it has no weights to share, and must not evict a reader that has
        return Reader(config)
    key = (config.model, config.device, config.precision, _get_directory_state(config.model))
    return registry.get_or_create(Reader, key, lambda: Reader(config))


def _collect_sentences(sources: Iterable[str] | TableSources, text_column: str | None) -> list[str]:
    """Replace each table with its rows' sentences. A missing cell gives an empty sentence."""
    columns = SENTENCE_COLUMNS.with_overrides(None, text_column)
    sentences = []
    for source in list_sources(sources):
        if isinstance(source, os.PathLike) or is_in_memory_table(source):
            sentences += [entry.text or "" for entry in iter_sentences([source], columns)]
        else:
            sentences.append(source)
    return sentences


def _get_directory_state(model: str | None) -> tuple[Path, str] | None:
    """Return a value that changes with a local model's location or files; None for a hub id."""
    if not model or not is_directory(model):
        return None
    from trope.models import hub

    return Path(model).resolve(), hub.get_local_state(model)


def _require_setting(parameter: str, requested: str, actual: str) -> None:
    if requested not in ("auto", actual):
        raise TropeError(
            f"`{parameter}` is {requested!r}, but `reader` was created with {actual!r}."
            " Set it in one place only."
        )
