"""Fine-tuning all of a model's weights."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from math import ceil
from typing import Any, TypeVar

import torch
from torch import Tensor
from transformers import get_linear_schedule_with_warmup

from trope import progress
from trope.config import TrainingConfig
from trope.errors import TropeError
from trope.models import causal
from trope.models.causal import TokenSequence
from trope.models.device import DeviceConfig

ExampleT = TypeVar("ExampleT")
MAX_GRADIENT_NORM = 1.0


def fine_tune(
    model: Any,
    examples: Sequence[ExampleT],
    compute_losses: Callable[[list[ExampleT]], Iterable[Tensor]],
    config: TrainingConfig,
    device_config: DeviceConfig,
    compute_validation_loss: Callable[[], float] | None = None,
) -> list[float]:
    """Train a model's float32 weights in place, with AdamW.

    Args:
        model: a torch module on `device_config.device`.
        examples: the training examples.
        compute_losses: maps a batch to partial losses, whose gradients are accumulated.
        config: the hyperparameters.
        device_config: bfloat16 enables autocast.
        compute_validation_loss: if given, the weights of the epoch with the lowest are kept.

    Returns:
        Each epoch's validation loss, or [] without `compute_validation_loss`.

    Raises:
        TropeError: if a gradient is not finite.
    """
    steps_per_epoch = ceil(len(examples) / config.batch_size)
    step_count = steps_per_epoch * config.epochs
    warmup_steps = step_count // 10 if config.warmup_steps is None else config.warmup_steps
    optimizer = torch.optim.AdamW(model.parameters(), config.learning_rate, fused=True)
    scheduler = get_linear_schedule_with_warmup(optimizer, warmup_steps, step_count)
    is_bfloat16 = device_config.precision == "bfloat16"
    use_autocast = partial(
        torch.autocast, device_config.device.type, torch.bfloat16, enabled=is_bfloat16
    )
    shuffled_examples = list(examples)
    rng = random.Random(config.seed)
    validation_losses: list[float] = []
    best_state = None
    step = 0
    with torch.random.fork_rng():
        torch.manual_seed(config.seed)
        for _ in range(config.epochs):
            rng.shuffle(shuffled_examples)
            model.train()
            for start in range(0, len(examples), config.batch_size):
                with use_autocast():
                    for loss in compute_losses(
                        shuffled_examples[start : start + config.batch_size]
                    ):
                        loss.backward()
                step += 1
                _clip_gradients(model, step)
                optimizer.step()
                optimizer.zero_grad()
                scheduler.step()
                progress.report_progress("Training", step, step_count)
            model.eval()
            if compute_validation_loss:
                with use_autocast():
                    validation_losses.append(compute_validation_loss())
                if validation_losses[-1] == min(validation_losses):
                    best_state = deepcopy(model.state_dict())
    if best_state:
        model.load_state_dict(best_state)
    return validation_losses


def fine_tune_on_text(
    model: Any,
    train_examples: Sequence[TokenSequence],
    config: TrainingConfig,
    device_config: DeviceConfig,
    validation_examples: Sequence[TokenSequence] = (),
) -> list[float]:
    """Run `fine_tune` on a causal language model, with the mean loss of the target tokens."""

    def compute_losses(batch: list[TokenSequence]) -> Iterator[Tensor]:
        token_count = _count_target_tokens(batch)
        for indices in causal.batch_by_length(batch):
            micro_batch = [batch[index] for index in indices]
            yield -causal.compute_batch_log_likelihoods(model, micro_batch).sum() / token_count

    def compute_validation_loss() -> float:
        log_likelihoods = causal.compute_log_likelihoods(model, validation_examples)
        return -sum(log_likelihoods) / _count_target_tokens(validation_examples)

    return fine_tune(
        model,
        train_examples,
        compute_losses,
        config,
        device_config,
        compute_validation_loss if validation_examples else None,
    )


def _clip_gradients(model: Any, step: int) -> None:
    gradient_norm = torch.nn.utils.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM)
    if not gradient_norm.isfinite():
        raise TropeError(
            f"The gradient norm is {gradient_norm.item()} at training step {step}."
            " Lower the learning rate."
        )


def _count_target_tokens(sequences: Sequence[TokenSequence]) -> int:
    return sum(len(sequence.target) for sequence in sequences)
