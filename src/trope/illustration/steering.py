"""Generation by trope's sampler, for the UNet families that binding supports."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from trope import progress
from trope.config import Drawing
from trope.errors import SafetyCheckerError, TropeError
from trope.illustration.alignment import align_tokens
from trope.illustration.attention import find_attention_problem
from trope.illustration.checkpoint import Checkpoint
from trope.illustration.denoiser import Denoiser
from trope.illustration.loss import (
    BindingTargets,
    LossWeights,
    compute_binding_loss,
    compute_word_maps,
    create_loss_weights,
)
from trope.illustration.pairs import locate_pairs
from trope.illustration.parser import PromptParser
from trope.illustration.planning import SamplingPlan
from trope.illustration.prompt import Prompt, compose_negative_prompt, compose_prompt
from trope.illustration.record import UNSTEERED_NOTE, AttentionTrace
from trope.illustration.sampler import create_scheduler, denoise
from trope.reading.record import Reading


class SteeredGenerator:
    """Generates batches of images of one reading. The prompt is parsed once.

    Attributes:
        is_steered: whether binding applies.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        plan: SamplingPlan,
        reading: Reading,
        drawing: Drawing,
        parser: PromptParser,
        record_attention: bool,
    ) -> None:
        pipeline = checkpoint.pipeline
        prompt = compose_prompt(reading.scene, reading.grounding, drawing.style, pipeline.tokenizer)
        needs_pairs = drawing.binding and plan.steered_fraction > 0
        self._targets, parser_name = _find_targets(
            parser, prompt, reading, drawing, pipeline.tokenizer, needs_pairs
        )
        problem = _find_binding_problem(pipeline.unet, plan, self._targets)
        self.is_steered = drawing.binding and not problem
        self._records_attention = record_attention and not problem
        self._checkpoint = checkpoint
        self._plan = plan
        self._is_paper_preset = drawing.preset == "paper"
        notes = list(prompt.notes)
        if drawing.binding and problem:
            notes.append(f"{UNSTEERED_NOTE} {problem}.")
        negative_prompt = compose_negative_prompt(reading, drawing.keep_vehicle)
        self._fields: dict[str, Any] = {
            "prompt": prompt.text,
            "negative_prompt": negative_prompt if plan.uses_negative_prompt else "",
            "pairs": self._targets.get_word_pairs(),
            "binding": self.is_steered,
            "parser": parser_name,
            "notes": tuple(notes),
        }

    def generate_batch(self, generators: Sequence[torch.Generator]) -> list[dict[str, Any] | None]:
        """Return fields of `Illustration` for each generator, or None for a flagged image."""
        checkpoint = self._checkpoint
        schedule = self._plan.get_schedule()
        size = self._plan.size
        assert size is not None  # every steerable family has a native size
        scheduler = create_scheduler(checkpoint.pipeline.scheduler, schedule)
        can_preview = progress.is_preview_enabled() and hasattr(scheduler, "alphas_cumprod")
        is_float32 = checkpoint.device_config.precision == "float32"
        must_match_diffusers = self._is_paper_preset and is_float32 and not self.is_steered
        attention_by_step: list[Tensor] = []
        with checkpoint.prepare_inference(use_fast_kernels=not must_match_diffusers):
            conditioning = checkpoint.encode_prompts(
                self._fields["prompt"], self._fields["negative_prompt"], size, schedule
            )
            token_count = conditioning.prompt["encoder_hidden_states"].shape[1]
            weights = create_loss_weights(
                self._targets, token_count, checkpoint.device_config.device
            )
            on_attention = attention_by_step.append if self._records_attention else None
            latents = denoise(
                Denoiser(checkpoint.pipeline.unet, conditioning, on_attention),
                scheduler,
                checkpoint.sample_noise(size, generators),
                schedule,
                weights if self.is_steered else None,
                generators,
                on_preview=checkpoint.send_preview if can_preview else None,
            )
            results: list[dict[str, Any] | None] = []
            for index, latent in enumerate(latents.split(1)):
                fields = self._fields | {"scheduler": type(scheduler).__name__}
                if attention_by_step:
                    attention = torch.stack([maps[index] for maps in attention_by_step])
                    fields["attention"] = _create_trace(attention, self._targets, weights)
                try:
                    results.append(fields | {"picture": checkpoint.decode_latent(latent)})
                except SafetyCheckerError:
                    results.append(None)
        return results


def _find_binding_problem(unet: Any, plan: SamplingPlan, targets: BindingTargets) -> str | None:
    if not plan.steered_fraction:
        return f"the {plan.preset} preset has no binding"
    problem = find_attention_problem(unet)
    if not problem and not targets.pairs:
        return "the prompt has no object with an attribute"
    return problem


def _find_targets(
    parser: PromptParser,
    prompt: Prompt,
    reading: Reading,
    drawing: Drawing,
    tokenizer: Any,
    needs_pairs: bool,
) -> tuple[BindingTargets, str | None]:
    """Return the binding targets, and the parser's name if it was used."""
    if drawing.pairs is not None:
        tokens = parser.tokenize(prompt.content)
        return align_tokens(prompt, tokens, locate_pairs(tokens, drawing.pairs), tokenizer), None
    try:
        parse, pairs = parser.parse_prompt(prompt, reading)
    except TropeError:
        if needs_pairs:
            raise
        return BindingTargets(), None
    return align_tokens(prompt, parse, pairs, tokenizer), parser.get_name()


def _create_trace(
    attention: Tensor, targets: BindingTargets, weights: LossWeights
) -> AttentionTrace:
    """Summarise one image's attention, of shape (step, token, height, width)."""
    word_indices = [word for pair in targets.pairs for word in pair]
    return AttentionTrace(
        words=[targets.words[index] for index in word_indices],
        losses=compute_binding_loss(attention, weights).tolist(),
        maps=compute_word_maps(attention, weights)[:, word_indices].cpu().numpy(),
    )
