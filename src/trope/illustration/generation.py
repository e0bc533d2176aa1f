"""Generation of a reading's images from a checkpoint, in batches that fit in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch

from trope import progress
from trope.config import Drawing
from trope.errors import SafetyCheckerError
from trope.illustration.checkpoint import Checkpoint
from trope.illustration.estimates import announce_duration
from trope.illustration.memory import OutOfMemoryError, get_max_batch_size, translate_memory_errors
from trope.illustration.parser import PromptParser
from trope.illustration.pipeline_call import PipelineGenerator
from trope.illustration.planning import SamplingPlan, plan_sampling
from trope.illustration.record import Illustration
from trope.illustration.steering import SteeredGenerator
from trope.reading.record import Reading

ImageGenerator = SteeredGenerator | PipelineGenerator


def generate_illustrations(
    checkpoint: Checkpoint,
    parser: PromptParser,
    reading: Reading,
    drawing: Drawing,
    seeds: Sequence[int],
    record_attention: bool = False,
) -> list[Illustration]:
    """Generate an image for each seed. The caller must have exclusive use of `checkpoint`.

    An image that the safety checker flagged is left out, and its seed is in the others' notes.

    Raises:
        SafetyCheckerError: the model's safety checker flagged every image.
        TropeError: the settings do not suit the model, its output is not finite, or one image
            does not fit in memory.
    """
    plan = plan_sampling(checkpoint.description, drawing)
    generator: ImageGenerator
    if plan.family.is_steerable:
        generator = SteeredGenerator(checkpoint, plan, reading, drawing, parser, record_attention)
    else:
        generator = PipelineGenerator(checkpoint, plan, reading, drawing)
    announce_duration(checkpoint, plan, generator.is_steered, len(seeds))

    illustrations = []
    notes = list(plan.notes)
    batch_size = 1
    if plan.size:
        batch_size = get_max_batch_size(plan.size, checkpoint.device_config.device.type)
    for seed, fields in zip(seeds, _iter_results(generator, seeds, batch_size), strict=True):
        if fields is None:
            notes.append(f"The safety checker blocked the candidate with seed {seed}.")
        else:
            settings = _describe_settings(checkpoint, plan, drawing)
            size = fields["picture"].size
            illustrations.append(
                Illustration(
                    **reading.get_reading_fields(), **settings, **fields, size=size, seed=seed
                )
            )
    if not illustrations:
        raise SafetyCheckerError
    width, height = illustrations[0].size
    if drawing.size not in (None, (width, height)):
        notes.append(f"The model rounded `size` to {width}x{height}.")
    return [replace(item, notes=(*item.notes, *notes)) for item in illustrations]


def _iter_results(
    generator: ImageGenerator, seeds: Sequence[int], batch_size: int
) -> Iterator[dict[str, Any] | None]:
    """Yield the result of each seed. A batch that runs out of memory is repeated at half size."""
    completed_count = 0
    while completed_count < len(seeds):
        if len(seeds) > 1:
            progress.report_progress("Candidates", completed_count, len(seeds))
        batch = seeds[completed_count : completed_count + batch_size]
        noise_generators = [torch.Generator().manual_seed(seed) for seed in batch]
        try:
            with translate_memory_errors(generator.is_steered):
                results = generator.generate_batch(noise_generators)
        except OutOfMemoryError:
            if len(batch) == 1:
                raise
            batch_size = len(batch) // 2
            continue
        completed_count += len(batch)
        yield from results
    if len(seeds) > 1:
        progress.report_progress("Candidates", completed_count, len(seeds))


def _describe_settings(
    checkpoint: Checkpoint, plan: SamplingPlan, drawing: Drawing
) -> dict[str, Any]:
    return {
        "model": checkpoint.name,
        "family": plan.family.name,
        "preset": plan.preset,
        "steps": plan.steps,
        "guidance": plan.guidance,
        "style": drawing.style,
        "keep_vehicle": drawing.keep_vehicle,
        "loras": drawing.loras,
        "precision": checkpoint.device_config.precision,
        "device": str(checkpoint.device_config.device),
    }
