"""Generation of each system's image of each metaphor and of its negatives."""

from dataclasses import replace
from pathlib import Path

from trope import progress
from trope.config import Drawing
from trope.data import writers
from trope.data.gallery import GalleryImage
from trope.errors import SafetyCheckerError, TropeError
from trope.files import compute_fingerprint
from trope.illustration.options import IllustrationOptions
from trope.illustration.runner import IllustrationRunner
from trope.records import Failure
from trope.research.benchmarks.retrieval.scenes import Statement, SystemScenes


def generate_gallery(
    scenes: SystemScenes, drawing: Drawing, seed: int, output: Path
) -> tuple[list[GalleryImage], list[str]]:
    """Generate the images that are missing from `OUTPUT-pictures`, and list all in a CSV file.

    Returns:
        The gallery, and a note for each system that lacks some images.

    Raises:
        TropeError: a local model fails other than by its safety checker, or a system has no image.
    """
    directory = output.with_name(f"{output.name}-pictures")
    gallery: list[GalleryImage] = []
    notes = []
    for system, statements in scenes.statements.items():
        system_drawing = replace(drawing, binding=drawing.binding and system == "trope")
        images = _generate_system_images(system, statements, system_drawing, seed, directory)
        missing_count = len(statements) - len(images)
        if missing_count:
            notes.append(
                f"{system} has no image for {missing_count:,} of {len(statements):,} statements."
            )
        gallery += images

    rows = [vars(item) | {"image": Path(str(item.image)).name} for item in gallery]
    table_path = directory / f"pictures-{compute_fingerprint(rows)[:8]}.csv"
    if not table_path.exists():
        writers.save_table(table_path, rows)
    return gallery, notes


def _generate_system_images(
    system: str, statements: list[Statement], drawing: Drawing, seed: int, directory: Path
) -> list[GalleryImage]:
    runner = IllustrationRunner(IllustrationOptions(drawing=drawing), directory)
    images = []
    errors = []
    for reference, kind, reading in progress.track_progress(f"Drawing {system}", statements):
        result = runner.illustrate(reading, seed)
        if isinstance(result, Failure):
            # Any other error of a local model, such as a full disk, would repeat for every image.
            if not drawing.url and result.error != str(SafetyCheckerError()):
                raise TropeError(result.error)
            errors.append(result.error)
            continue
        scene = reference.scene if system == "raw" else reading.scene
        path = Path(str(result.image))
        images.append(GalleryImage(reference.text, system, path, kind, scene, reference.grounding))
    if errors and not images:
        raise TropeError(errors[0])
    return images
