"""`trope.illustrate`."""

from collections.abc import Iterable, Sequence
from typing import overload

from trope.config import Chat, Drawing
from trope.data.paths import PathInput
from trope.data.tables import TableSources
from trope.illustration.illustrator import get_illustrator
from trope.illustration.options import IllustrationOptions
from trope.illustration.outputs import iter_illustrations
from trope.illustration.record import Illustration
from trope.illustration.subjects import Subject, list_subjects
from trope.reading.api import ReaderInput
from trope.records import Failure, unwrap_single_result

__all__ = ["get_illustrator", "illustrate"]


@overload
def illustrate(  # type: ignore[overload-overlap]
    text: Subject,
    output: PathInput | None = None,
    *,
    seed: int = 0,
    candidates: int = 1,
    judge: Chat | None = None,
    retries: int = 0,
    maps: bool = False,
    sheet: bool = False,
    overwrite: bool = False,
    preset: str = "balanced",
    model: str | None = None,
    url: str | None = None,
    steps: int | None = None,
    size: tuple[int, int] | None = None,
    guidance: float | None = None,
    binding: bool = True,
    pairs: Sequence[tuple[str, str]] | None = None,
    style: str | None = None,
    loras: Sequence[str] = (),
    offload: bool = False,
    parser: str | None = None,
    timeout: float = 120,
    reader: ReaderInput = None,
    culture: str | None = None,
    readings: int = 1,
    grounding: str | None = None,
    scene: str | None = None,
    tenor: str | None = None,
    vehicle: str | Sequence[str] | None = None,
    keep_vehicle: bool = False,
    composition: str = "meaning",
    text_column: str | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> Illustration: ...
@overload
def illustrate(
    text: Subject | Iterable[Subject] | TableSources,
    output: PathInput | None = None,
    *,
    seed: int | Iterable[int] = 0,
    candidates: int = 1,
    judge: Chat | None = None,
    retries: int = 0,
    maps: bool = False,
    sheet: bool = False,
    overwrite: bool = False,
    preset: str = "balanced",
    model: str | None = None,
    url: str | None = None,
    steps: int | None = None,
    size: tuple[int, int] | None = None,
    guidance: float | None = None,
    binding: bool = True,
    pairs: Sequence[tuple[str, str]] | None = None,
    style: str | None = None,
    loras: Sequence[str] = (),
    offload: bool = False,
    parser: str | None = None,
    timeout: float = 120,
    reader: ReaderInput = None,
    culture: str | None = None,
    readings: int = 1,
    grounding: str | None = None,
    scene: str | None = None,
    tenor: str | None = None,
    vehicle: str | Sequence[str] | None = None,
    keep_vehicle: bool = False,
    composition: str = "meaning",
    text_column: str | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> list[Illustration | Failure]: ...
def illustrate(
    text: Subject | Iterable[Subject] | TableSources,
    output: PathInput | None = None,
    *,
    seed: int | Iterable[int] = 0,
    candidates: int = 1,
    judge: Chat | None = None,
    retries: int = 0,
    maps: bool = False,
    sheet: bool = False,
    overwrite: bool = False,
    preset: str = "balanced",
    model: str | None = None,
    url: str | None = None,
    steps: int | None = None,
    size: tuple[int, int] | None = None,
    guidance: float | None = None,
    binding: bool = True,
    pairs: Sequence[tuple[str, str]] | None = None,
    style: str | None = None,
    loras: Sequence[str] = (),
    offload: bool = False,
    parser: str | None = None,
    timeout: float = 120,
    reader: ReaderInput = None,
    culture: str | None = None,
    readings: int = 1,
    grounding: str | None = None,
    scene: str | None = None,
    tenor: str | None = None,
    vehicle: str | Sequence[str] | None = None,
    keep_vehicle: bool = False,
    composition: str = "meaning",
    text_column: str | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> Illustration | list[Illustration | Failure]:
    """Generate images of metaphors.

    The models stay loaded for later calls, until `trope.unload_models()`.

    Args:
        text: a sentence, a `Reading`, an iterable of those, or tables: a DataFrame or another
            in-memory table, a `pathlib.Path` or a `TableFile`. A `str` is always a sentence.
        output: a PNG file, or a directory. In a directory, a file's name is its sentence and a hash
            of its seed, settings and models, and an existing file is returned instead of being
            generated again. None saves nothing.
        seed: the seed of the initial noise, or several. A sentence is read once for all its seeds.
        candidates: how many images to generate for each seed, on consecutive seeds. The one with
            the highest score is kept.
        judge: a served vision model, which ranks the candidates by questions and gives `reasons`.
        retries: how many times to rewrite the scene and draw again, if the `judge` fails an image.
        maps: whether to also save `NAME.maps.png`, the attention maps with and without binding.
        sheet: whether to also save `NAME.sheet.png`, which compares the raw metaphor, the scene,
            and the scene with binding.
        overwrite: whether the PNG file `output` and its figures may be replaced.
        preset: "paper", "balanced", "fast" or "quality".
        model: a checkpoint's hub id, directory or safetensors file, or its name at `url`. None
            selects the preset's model.
        url: an OpenAI-compatible image service, which replaces the local model.
        steps: the number of denoising steps. None selects the preset's or the model's.
        size: (width, height) in pixels, each a multiple of 8. None selects the model's.
        guidance: the guidance scale. None selects the preset's or the model's.
        binding: whether to steer each attribute to its object.
        pairs: the (object, attribute) pairs to bind, instead of those that the parser finds.
        style: text that is appended to the prompt, such as "ink wash".
        loras: hub ids or paths of LoRAs to fuse into the model.
        offload: whether idle components are moved from the GPU to the CPU.
        parser: the name or directory of the spaCy pipeline that finds the pairs.
        timeout: seconds to wait for the image service's response.
        reader: a chat model's hub id or directory, a `Chat` or a `Reader`.
        culture: the code of the language whose associations apply. By default, each sentence's.
        readings: the maximum number of groundings. The first is illustrated.
        grounding: the grounding to use. Like the next three, it also replaces a `Reading`'s.
        scene: the scene to use. With `grounding` too, no reader is loaded.
        tenor: the tenor to use.
        vehicle: the vehicle, or several, to use.
        keep_vehicle: whether the vehicle goes in the scene instead of the negative prompt.
        composition: "meaning", or "fusion" or "juxtaposition", which show both domains.
        text_column: the tables' column of sentences. By default text, sentence or metaphor.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps". It also applies to `reader`, unless that
            specifies its own.
        precision: "auto", "float32", "bfloat16" or "float16". It applies to `reader` likewise.

    Returns:
        An `Illustration` for one sentence or reading with one seed. Otherwise a list, each text
        with each seed, that has a `Failure` for each image that could not be generated.

    Raises:
        TropeError: an option is invalid, `output` cannot be written, a table cannot be read, or a
            single image cannot be generated.
    """
    drawing = Drawing(
        preset=preset,
        model=model,
        url=url,
        steps=steps,
        size=size,
        guidance=guidance,
        binding=binding,
        pairs=None if pairs is None else tuple(pairs),
        style=style,
        keep_vehicle=keep_vehicle,
        loras=loras,  # type: ignore[arg-type]
        offload=offload,
        device=device,
        precision=precision,
        parser=parser,
        timeout=timeout,
    )
    options = IllustrationOptions(
        drawing=drawing,
        reader=reader,
        culture=culture,
        readings=readings,
        grounding=grounding,
        scene=scene,
        tenor=tenor,
        vehicle=vehicle,
        composition=composition,
        candidates=candidates,
        judge=judge,
        retries=retries,
        maps=maps,
        sheet=sheet,
    )
    seeds = seed if isinstance(seed, Iterable) else [seed]
    is_single = isinstance(text, Subject) and not isinstance(seed, Iterable)
    subjects = list_subjects(text, text_column)
    # A single failure is raised, so its reading would be lost.
    results = iter_illustrations(
        subjects, seeds, options, output, overwrite, always_read=not is_single
    )
    return unwrap_single_result(results) if is_single else list(results)
