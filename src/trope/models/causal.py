"""Loading a causal language model, and computing the log-likelihoods of token sequences."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, DynamicCache
from transformers.activations import NewGELUActivation

from trope import progress
from trope.models import hub

BATCH_SIZE = 32


class TokenSequence(NamedTuple):
    """Tokens to score, after tokens to condition on.

    Attributes:
        context: at least one token, which is not scored.
        target: the tokens whose likelihood is computed.
    """

    context: list[int]
    target: list[int]

    @property
    def length(self) -> int:
        """The total number of tokens."""
        return len(self.context) + len(self.target)


def load_model(name: str, parameter: str, dtype: torch.dtype | str) -> Any:
    """Load a causal language model from safetensors, on the CPU.

    Args:
        name: a hub id or a directory.
        parameter: the parameter with which the user chooses this model, for error messages.
        dtype: the weights' type, or "auto" for the checkpoint's.

    Raises:
        ModelError: if the model cannot be loaded.
    """
    model = hub.load_pretrained(
        AutoModelForCausalLM.from_pretrained,
        name,
        parameter,
        dtype=dtype,
        use_safetensors=True,
        trust_remote_code=False,
    )
    for module_name, module in list(model.named_modules()):
        if isinstance(module, NewGELUActivation):  # the same function, in one kernel and not eight
            model.set_submodule(module_name, nn.GELU("tanh"))
    return model


def encode_text(tokenizer: Any, text: str) -> list[int]:
    """Tokenize plain text. No special token is added, and none in `text` is interpreted."""
    return tokenizer(text, add_special_tokens=False, split_special_tokens=True).input_ids


def get_start_tokens(tokenizer: Any) -> list[int]:
    """Return the context of a text's first token: BOS, or EOS if the tokenizer has no BOS."""
    return [tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id]


def batch_by_length(sequences: Sequence[TokenSequence]) -> list[list[int]]:
    """Return the sequences' indices in batches of similar length, which need little padding."""
    indices = sorted(range(len(sequences)), key=lambda index: sequences[index].length)
    return [indices[start : start + BATCH_SIZE] for start in range(0, len(indices), BATCH_SIZE)]


def compute_batch_log_likelihoods(
    model: Any, sequences: Sequence[TokenSequence], cache: Any = None
) -> Tensor:
    """Return each sequence's log-likelihood, summed over its target, from one forward pass.

    Args:
        model: a causal language model.
        sequences: one batch.
        cache: the KV cache of a prefix, with one row for each sequence.
    """
    # The padding is on the right, so no token attends to it and no attention mask is needed.
    rows = [torch.tensor(sequence.context + sequence.target) for sequence in sequences]
    token_ids = pad_sequence(rows, batch_first=True).to(model.device)
    target_starts = token_ids.new_tensor([len(sequence.context) for sequence in sequences])
    target_ends = token_ids.new_tensor([sequence.length for sequence in sequences])
    positions = torch.arange(1, token_ids.shape[1], device=token_ids.device)
    is_target = (positions >= target_starts[:, None]) & (positions < target_ends[:, None])

    def select_target_states(_: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
        return inputs[0][is_target][None]

    # The output layer is a third of a small model's work, and only the targets need it.
    with model.get_output_embeddings().register_forward_pre_hook(select_target_states):
        logits = model(token_ids[:, :-1], cache=cache).logits[0]
    target_ids = token_ids[:, 1:][is_target]
    log_probabilities = -functional.cross_entropy(logits.float(), target_ids, reduction="none")
    sequence_indices = is_target.nonzero()[:, 0]
    totals = log_probabilities.new_zeros(len(sequences))
    return totals.index_add(0, sequence_indices, log_probabilities)


@torch.no_grad()
def compute_log_likelihoods(
    model: Any, sequences: Sequence[TokenSequence], prefix: Sequence[int] = ()
) -> list[float]:
    """Return the log-likelihoods of any number of sequences, without gradients.

    Args:
        model: a causal language model.
        sequences: the sequences to score.
        prefix: tokens that precede every sequence. They are computed once.
    """
    prefix_cache = None
    if prefix:
        prefix_cache = DynamicCache(config=model.config)
        model(torch.tensor([prefix], device=model.device), cache=prefix_cache, logits_to_keep=1)
    log_likelihoods: dict[int, float] = {}
    for indices in progress.track_progress("Scoring", batch_by_length(sequences)):
        cache = deepcopy(prefix_cache)
        if cache is not None:
            cache.batch_repeat_interleave(len(indices))
        batch = [sequences[index] for index in indices]
        batch_values = compute_batch_log_likelihoods(model, batch, cache).tolist()
        log_likelihoods.update(zip(indices, batch_values, strict=True))
    return [log_likelihoods[index] for index in range(len(sequences))]
