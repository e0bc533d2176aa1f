"""Train the default detector's text classifier, and print its validation scores.

    python -m scripts.text_classifier.train DATA build/text_classifier.safetensors

DATA holds `lcc/`, `vua/`, `moh-x/`, `flute/`, `cmdag/` and `abc6k/`. `scripts.build_detector` takes
the file that this writes.
"""

import argparse
import json
import random
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from scripts.text_classifier.dataset import read_sentences
from trope.detection.arrays import add_key_prefix
from trope.detection.text_classifier import find_overlaps
from trope.models import hub, lora
from trope.models.device import resolve_device
from trope.models.encoders import TextEncoder
from trope.models.spec import MINILM, EncoderSpec

BATCH_SIZE = 32
MAX_TOKENS = 128
LINE_REPEAT_COUNT = 4
"""The lines are the only sentences in users' style, and are a fifteenth of the rows."""
IGNORED = -100


class Logits(NamedTuple):
    metaphor: Tensor
    """(text,)"""
    sentiment: Tensor
    """(text, 3)"""
    tokens: Tensor
    """(text, token): whether each token is used metaphorically."""


class OutputLayers(nn.Module):
    """The trainable form of `TextClassifier`'s linear layers."""

    def __init__(self, width):
        super().__init__()
        self.token = nn.Linear(width, 1)
        self.text = nn.Linear(2 * width, 4)

    def forward(self, tokens, attention_mask):
        tokens = tokens.float()
        is_token = attention_mask[..., None].bool()
        mean = (tokens * is_token).sum(1) / is_token.sum(1)
        maximum = tokens.masked_fill(~is_token, -torch.inf).amax(1)
        text_logits = self.text(torch.cat([mean, maximum], 1))
        return Logits(text_logits[:, 0], text_logits[:, 1:], self.token(tokens)[..., 0])


def create_batches(encoder, sentences, rng):
    """Return shuffled batches of similar length, which need little padding."""
    texts = [sentence.text for sentence in sentences]
    token_counts = dict(zip(texts, map(len, encoder.tokenizer(texts).input_ids), strict=True))
    by_length = sorted(sentences, key=lambda s: token_counts[s.text] + rng.uniform(-1.5, 1.5))
    batches = [by_length[i : i + BATCH_SIZE] for i in range(0, len(by_length), BATCH_SIZE)]
    return rng.sample(batches, len(batches))


def create_token_labels(sentences, offsets):
    labels = np.full(offsets.shape[:2], IGNORED)
    for row, sentence in enumerate(sentences):
        for *span, label in [
            (0, len(sentence.text), sentence.default_token_label),
            *sentence.spans,
        ]:
            labels[row, find_overlaps([span], offsets[row])[0]] = (
                IGNORED if label is None else label
            )
    return torch.tensor(labels)


def run_batch(encoder, output_layers, sentences):
    """Return the logits, and the metaphor, sentiment and token labels."""
    inputs, offsets = encoder.tokenize_with_offsets([sentence.text for sentence in sentences])
    device = encoder.device_config.device
    is_gpu = device.type == "cuda"
    with encoder.use_model() as model, torch.autocast(device.type, torch.bfloat16, enabled=is_gpu):
        tokens = model(**inputs).last_hidden_state
    text_labels = [(sentence.metaphor, sentence.sentiment) for sentence in sentences]
    known = [[IGNORED if label is None else label for label in row] for row in text_labels]
    metaphor, sentiment = torch.tensor(known, device=device).T
    token_labels = create_token_labels(sentences, offsets).to(device)
    return output_layers(tokens, inputs.attention_mask), (metaphor, sentiment, token_labels)


def compute_binary_loss(logits, labels):
    losses = functional.binary_cross_entropy_with_logits(
        logits, labels.clamp(0).float(), reduction="none"
    )
    return losses * (labels != IGNORED)


def compute_loss(logits, labels):
    metaphor, sentiment, tokens = labels
    metaphor_loss = compute_binary_loss(logits.metaphor, metaphor)
    sentiment_loss = functional.cross_entropy(logits.sentiment, sentiment, reduction="none")
    # A fully labelled sentence weighs more than a single span, but less than its length.
    token_counts = (tokens != IGNORED).sum(1).clamp(1)
    token_loss = compute_binary_loss(logits.tokens, tokens).sum(1) / token_counts.sqrt()
    return (metaphor_loss + sentiment_loss + token_loss).mean()


@torch.no_grad()
def validate(encoder, output_layers, sentences):
    """Return each dataset's accuracy, for each kind of label that it has."""
    outcomes = defaultdict(list)
    for batch in create_batches(encoder, sentences, random.Random(0)):
        logits, (metaphor, sentiment, tokens) = run_batch(encoder, output_layers, batch)
        for row, sentence in enumerate(batch):
            is_correct = (logits.metaphor[row] > 0) == metaphor[row]
            outcomes[f"{sentence.dataset} label {sentence.metaphor}"].append(is_correct.item())
            if sentence.sentiment is not None:
                is_correct = logits.sentiment[row].argmax() == sentiment[row]
                outcomes["sentiment"].append(is_correct.item())
            elif (span := tokens[row] != IGNORED).any():
                is_correct = (logits.tokens[row, span].mean() > 0) == metaphor[row]
                outcomes["lcc span"].append(is_correct.item())
    return {name: round(float(np.mean(values)), 3) for name, values in sorted(outcomes.items())}


def train(data, output, model, epochs, learning_rate, rank):
    torch.manual_seed(0)
    rng = random.Random(0)
    sentences = read_sentences(data)
    validation = [sentence for sentence in sentences if sentence.is_validation]
    training = [sentence for sentence in sentences if not sentence.is_validation]
    training += [s for s in training if s.sentiment is not None] * (LINE_REPEAT_COUNT - 1)

    spec = EncoderSpec(model, ("mean",), MAX_TOKENS, revision=hub.get_revision(model, "model"))
    encoder = TextEncoder(spec, resolve_device(precision="float32"))
    network = encoder.load()
    lora.add_adapters(network, ("encoder.",), rank)
    output_layers = OutputLayers(network.config.hidden_size).to(network.device)
    parameters = [p for p in network.parameters() if p.requires_grad]
    parameters += output_layers.parameters()
    optimizer = torch.optim.AdamW(parameters, learning_rate, fused=True)
    step_count = epochs * len(create_batches(encoder, training, rng))
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, learning_rate, step_count, pct_start=0.1, anneal_strategy="linear"
    )
    for epoch in range(1, epochs + 1):
        for batch in tqdm(create_batches(encoder, training, rng), mininterval=30):
            compute_loss(*run_batch(encoder, output_layers, batch)).backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
        print(epoch, validate(encoder, output_layers, validation), flush=True)

    weights = {name: value.cpu().numpy() for name, value in output_layers.state_dict().items()}
    tensors = add_key_prefix("output", weights)
    tensors |= add_key_prefix("adapters", lora.export_adapters(network))
    save_file(tensors, output, {"encoder": json.dumps(asdict(spec))})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--model", default=MINILM)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--learning-rate", type=float, default=2e-3)
    parser.add_argument("--rank", type=int, default=16)
    train(**vars(parser.parse_args()))
