"""Generation by a pipeline's own loop, for the families that binding does not support."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from PIL import Image

from trope import progress
from trope.config import Drawing
from trope.errors import TropeError
from trope.illustration.checkpoint import Checkpoint
from trope.illustration.families import CLIP_TOKEN_COUNT
from trope.illustration.planning import SamplingPlan
from trope.illustration.prompt import compose_negative_prompt, compose_prompt
from trope.illustration.record import UNSTEERED_NOTE
from trope.illustration.sampler import require_finite
from trope.models import kernels
from trope.reading.record import Reading

TEMPLATE_TOKEN_COUNT = 16
"""Room for the chat template in which a pipeline wraps the prompt for a language model."""


class PipelineGenerator:
    """Generates batches of images of one reading, unsteered."""

    is_steered = False

    def __init__(
        self, checkpoint: Checkpoint, plan: SamplingPlan, reading: Reading, drawing: Drawing
    ) -> None:
        self._checkpoint = checkpoint
        self._plan = plan
        tokenizer = getattr(checkpoint.pipeline, plan.family.prompt_tokenizer, None)
        max_tokens = plan.family.max_prompt_tokens
        if max_tokens and max_tokens > CLIP_TOKEN_COUNT:
            max_tokens -= TEMPLATE_TOKEN_COUNT
        self._prompt = compose_prompt(
            reading.scene, reading.grounding, drawing.style, tokenizer, max_tokens
        )
        self._negative_prompt = ""
        if plan.uses_negative_prompt:
            self._negative_prompt = compose_negative_prompt(reading, drawing.keep_vehicle)
        self._notes = self._prompt.notes
        if drawing.binding:
            self._notes += (f"{UNSTEERED_NOTE} binding does not support {plan.family.name}.",)

    def generate_batch(self, generators: Sequence[torch.Generator]) -> list[dict[str, Any] | None]:
        """Return fields of `Illustration` for each generator, or None for a flagged image."""
        checkpoint = self._checkpoint
        progress.report_progress("Drawing", 0, self._plan.steps or 0)
        try:
            with (
                _silence_pipeline(checkpoint.pipeline),
                kernels.use_fast_linear(checkpoint.device_config, checkpoint.is_owned),
            ):
                output = checkpoint.pipeline(**self._build_arguments(generators))
        except ValueError as error:
            raise TropeError(f"{checkpoint.name} rejected these settings: {error}") from error
        require_finite(output.images, "The pipeline's output", checkpoint.device_config.dtype)
        pixels = (output.images.float().permute(0, 2, 3, 1) * 255).round().byte().cpu().numpy()
        flags = getattr(output, "nsfw_content_detected", None) or [False] * len(pixels)
        fields = {
            "prompt": self._prompt.text,
            "negative_prompt": self._negative_prompt,
            "scheduler": checkpoint.description.scheduler_class,
            "notes": self._notes,
        }
        results = []
        for image_pixels, is_flagged in zip(pixels, flags, strict=True):
            picture = Image.fromarray(image_pixels)
            results.append(None if is_flagged else fields | {"picture": picture})
        return results

    def _build_arguments(self, generators: Sequence[torch.Generator]) -> dict[str, Any]:
        plan = self._plan
        width, height = plan.size or (None, None)
        arguments = {
            "prompt": self._prompt.text,
            "num_images_per_prompt": len(generators),
            "generator": list(generators),
            "output_type": "pt",
            "num_inference_steps": plan.steps,
            plan.family.guidance_parameter or "guidance_scale": plan.guidance,
            "width": width,
            "height": height,
            "max_sequence_length": plan.family.max_prompt_tokens,
            "callback_on_step_end": _report_step,
        }
        if plan.uses_negative_prompt:
            # `true_cfg_scale` is ignored without a negative prompt, so a space stands for none.
            needs_text = plan.family.guidance_parameter == "true_cfg_scale"
            arguments["negative_prompt"] = self._negative_prompt or (" " if needs_text else None)
        parameters = self._checkpoint.description.call_defaults
        return {
            name: value
            for name, value in arguments.items()
            if name in parameters and value is not None
        }


def _report_step(pipeline: Any, step: int, _timestep: Any, tensors: Any) -> Any:
    progress.report_progress("Drawing", step + 1, len(pipeline.scheduler.timesteps))
    return tensors


@contextmanager
def _silence_pipeline(pipeline: Any) -> Iterator[None]:
    """Hide the progress bar, and the warning that a second, CLIP encoder cut a long prompt."""

    def is_error(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.ERROR

    with ExitStack() as restore:
        bar_config = getattr(pipeline, "_progress_bar_config", {})
        restore.callback(pipeline.set_progress_bar_config, **bar_config)
        pipeline.set_progress_bar_config(disable=True)
        for name in (type(pipeline).__module__, "transformers.tokenization_utils_base"):
            restore.callback(logging.getLogger(name).removeFilter, is_error)
            logging.getLogger(name).addFilter(is_error)
        yield
