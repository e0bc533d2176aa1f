"""`trope.retrieval`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from trope import files
from trope.config import Drawing, TrainingConfig
from trope.data.gallery import (
    IMAGE_COLUMNS,
    POSITIVE_KIND,
    TEXT_COLUMNS,
    GalleryImage,
    read_gallery_images,
)
from trope.data.paths import PathInput
from trope.data.tables import TableSources, read_tables
from trope.errors import TropeError
from trope.models import registry
from trope.models.spec import SIGLIP
from trope.reading.api import ReaderInput, get_reader
from trope.reading.record import Reading
from trope.reading.tables import parse_readings
from trope.research.benchmarks.retrieval.generation import generate_gallery
from trope.research.benchmarks.retrieval.results import RetrievalCell, RetrievalResults
from trope.research.benchmarks.retrieval.scenes import collect_scenes
from trope.research.benchmarks.saving import save_results

if TYPE_CHECKING:
    from trope.models.siglip_similarity import SiglipSimilarity
    from trope.models.similarity import SimilarityModel

DEFAULT_SYSTEMS = ("raw", "objects", "trope")
DEFAULT_TRAINING_CONFIG = TrainingConfig(epochs=10, batch_size=16, learning_rate=1e-4)
MIN_METAPHOR_COUNT = 2
MIN_FINE_TUNING_METAPHOR_COUNT = 110
"""With fewer, the test split has at most 10 metaphors, and recall at 10 is always 1."""


def retrieval(
    table: TableSources,
    output: PathInput | None = None,
    *,
    systems: Sequence[str] = (),
    scorer: str = SIGLIP,
    fine_tune: bool = False,
    epochs: int | None = None,
    draw: bool = True,
    drawing: Drawing | None = None,
    reader: ReaderInput = None,
    seed: int = 0,
    device: str = "auto",
) -> RetrievalResults:
    """Measure how well each system's images can be retrieved from their metaphors.

    Args:
        table: files or in-memory tables of metaphors. If they have `image` and `system` columns,
            those images are scored. Otherwise each of `systems` generates its own.
        output: a new directory for the results. Generated images go in `OUTPUT-pictures`, where a
            later run reuses them.
        systems: by default "raw", "objects" and "trope". Also "vipe", or any scene model.
        scorer: an image-text model's hub id or directory, such as SigLIP's or BLIP's.
        fine_tune: whether to also fine-tune the scorer on 80% of the metaphors and test on 10%.
        epochs: the number of fine-tuning epochs. None selects 10.
        draw: if False, no image is generated, and only `shows_vehicle` is reported.
        drawing: the image model and its settings. Only the "trope" system uses binding.
        reader: a chat model's hub id or directory, a `Chat` or a `Reader`.
        seed: the seed of the negatives, the images and the fine-tuning.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".

    Returns:
        Recall and rank for each system, query and setting.

    Raises:
        TropeError: a table cannot be read or has too few metaphors, `output` exists or is needed,
            or a model cannot be loaded.
    """
    training_config = DEFAULT_TRAINING_CONFIG.with_overrides(epochs=epochs, seed=seed)
    if output is not None:
        files.require_output_available(Path(output))
    gallery, readings = _read_input(table)
    metaphors = sorted({item.metaphor for item in gallery} | {item.text for item in readings})
    _require_metaphor_count(len(metaphors), fine_tune)
    needs_generation = bool(readings) and draw
    if needs_generation and output is None:
        raise TropeError("The generated images need a directory. Give `output`.")

    # Loaded before generation, which can take days, in case it cannot be loaded.
    model = _load_scorer(scorer, device, fine_tune) if gallery or draw else None
    vehicle_rates = {}
    notes = []
    if readings:
        scenes = collect_scenes(
            readings, systems or DEFAULT_SYSTEMS, get_reader(reader, device), seed if draw else None
        )
        vehicle_rates = scenes.vehicle_rates
        notes += scenes.notes
    if needs_generation and output is not None:
        gallery, gallery_notes = generate_gallery(
            scenes, drawing or Drawing(device=device), seed, Path(output)
        )
        notes += gallery_notes

    cells = []
    if model is not None:
        fine_tuning_config = training_config if fine_tune else None
        cells = _evaluate_systems(model, gallery, metaphors, fine_tuning_config, device)
    results = RetrievalResults(scorer, tuple(cells), vehicle_rates, tuple(notes))
    if output is not None:
        save_results(Path(output), results)
    return results


def _read_input(sources: TableSources) -> tuple[list[GalleryImage], list[Reading]]:
    """Return the tables' images if they have any, and otherwise one reading for each sentence."""
    tables = read_tables(sources, TEXT_COLUMNS)
    if any(table.get_column(*IMAGE_COLUMNS) for table in tables):
        return read_gallery_images(tables), []
    reading_by_text = {reading.text: reading for reading in parse_readings(tables)}
    return [], list(reading_by_text.values())


def _require_metaphor_count(count: int, fine_tune: bool) -> None:
    minimum = MIN_FINE_TUNING_METAPHOR_COUNT if fine_tune else MIN_METAPHOR_COUNT
    if count < minimum:
        purpose = "`fine_tune=True`" if fine_tune else "retrieval"
        raise TropeError(f"There are {count} metaphors, and {purpose} needs {minimum}.")


def _load_scorer(name: str, device: str, fine_tune: bool) -> "SimilarityModel | SiglipSimilarity":
    """Load the image-text model. One that will be fine-tuned is not shared through the registry."""
    from trope.models import hub
    from trope.models.siglip_similarity import SiglipSimilarity
    from trope.models.similarity import LazySimilarityModel

    if name == SIGLIP and not fine_tune:
        create_model = partial(SiglipSimilarity, device)
        return registry.get_or_create(SiglipSimilarity, device, create_model).load()
    model = LazySimilarityModel(name, device)
    if fine_tune:
        return model.load()
    key = (name, hub.get_local_state(name), device)
    return registry.get_or_create(LazySimilarityModel, key, lambda: model, max_instances=1).load()


def _evaluate_systems(
    model: "SimilarityModel | SiglipSimilarity",
    gallery: Sequence[GalleryImage],
    metaphors: Sequence[str],
    training_config: TrainingConfig | None,
    device: str,
) -> list[RetrievalCell]:
    from trope.models.device import resolve_training_device
    from trope.models.similarity import SimilarityModel
    from trope.research.benchmarks.retrieval import experiment

    cells = []
    for system in sorted({item.system for item in gallery if item.kind == POSITIVE_KIND}):
        system_gallery = [item for item in gallery if item.system == system]
        cells += experiment.evaluate_zero_shot(model, system_gallery)
        if training_config:
            assert isinstance(model, SimilarityModel)
            cells += experiment.evaluate_fine_tuned(
                model, system_gallery, metaphors, training_config, resolve_training_device(device)
            )
    return cells
