"""The systems that turn a metaphor into a scene."""

from collections.abc import Sequence

from trope import progress
from trope.errors import TropeError
from trope.models.chat.base import FewShotPrompt, Field, GenerationRequest, GenerationResult
from trope.reading.reader import BATCH_SIZE, Reader
from trope.reading.record import MAX_SCENE_WORDS, Reading
from trope.reading.scene_grammar import create_sentence_grammar
from trope.records import Failure
from trope.research.benchmarks import vipe

OBJECTS_PROMPT = FewShotPrompt(
    "List the objects that a picture of this metaphor needs, then describe one scene that holds"
    " them all, in at most 30 words. Reply in JSON.",
    (
        (
            "My lawyer is an old shark.",
            '{"objects": "lawyer, shark, suit", "scene": "An old shark in a suit holding a'
            ' briefcase, in a courtroom."}',
        ),
        (
            "A curtain of fog hung over the harbour.",
            '{"objects": "curtain, fog, harbour", "scene": "A huge grey curtain of fog hanging'
            ' above fishing boats, in a harbour."}',
        ),
    ),
)
OBJECTS_FIELDS = [
    Field("objects", str, lambda _: r'value: /"[A-Za-z][A-Za-z, -]{1,79}"/'),
    Field("scene", str, lambda _: create_sentence_grammar(4, MAX_SCENE_WORDS)),
]


def run_system(system: str, texts: Sequence[str], reader: Reader) -> dict[str, Reading | None]:
    """Map each text to the system's reading of it, or to None if the system failed on it.

    Args:
        system: "raw", "objects", "trope", "vipe", or a scene model's hub id or directory.
        texts: distinct sentences. If there are none, no model is loaded.
        reader: the chat model of "trope" and "objects", and the device of a scene model.

    Raises:
        TropeError: the system's model cannot be loaded, or fails on every text.
    """
    if not texts:
        return {}
    if system == "trope":
        return dict(zip(texts, _read_metaphors(texts, reader), strict=True))
    if system == "raw":
        scenes = list(texts)
    elif system == "objects":
        scenes = _generate_object_scenes(texts, reader)
    else:
        scenes = _run_scene_model(vipe.VIPE_MODEL if system == "vipe" else system, texts, reader)

    readings: dict[str, Reading | None] = dict.fromkeys(texts)
    for text, scene in zip(texts, scenes, strict=True):
        if scene:
            readings[text] = Reading(text=text, tenor="", vehicle=(), grounding="", scene=scene)
    return readings


def _read_metaphors(texts: Sequence[str], reader: Reader) -> list[Reading | None]:
    results = reader.read(list(texts))
    failures = [result for result in results if isinstance(result, Failure)]
    if len(failures) == len(results):
        raise TropeError(failures[0].error)
    return [result if isinstance(result, Reading) else None for result in results]


def _generate_object_scenes(texts: Sequence[str], reader: Reader) -> list[str]:
    model = reader.get_chat_model("en")
    results: list[GenerationResult] = []
    for start in progress.track_progress("Listing objects", range(0, len(texts), BATCH_SIZE)):
        batch = texts[start : start + BATCH_SIZE]
        requests = [GenerationRequest(text, OBJECTS_FIELDS) for text in batch]
        results += model.generate(OBJECTS_PROMPT, requests)
    if all(isinstance(result, TropeError) for result in results):
        raise TropeError(str(results[0]))
    return ["" if isinstance(result, TropeError) else result["scene"] for result in results]


def _run_scene_model(model: str, texts: Sequence[str], reader: Reader) -> list[str]:
    from trope.models.device import resolve_device
    from trope.reading.student import generate_scenes

    device_config = resolve_device(reader.config.device, reader.config.precision)
    return generate_scenes(model, texts, device_config, vipe.get_tokenizer_name(model))
