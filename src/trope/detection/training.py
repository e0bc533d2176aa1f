"""`trope.train`: from labelled advertisements to a saved detector."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from trope import files
from trope.data import splits
from trope.data.examples import Example, read_examples
from trope.data.paths import PathInput
from trope.data.tables import TableSources
from trope.detection import domains
from trope.detection.arrays import TrainingData, add_key_prefix
from trope.detection.config import DetectorConfig, create_config
from trope.detection.domain_training import fit_domains
from trope.detection.features import Featurizer, fill_missing_text
from trope.detection.grouping import assign_grouped_folds, group_near_duplicates
from trope.detection.heads import get_head_class
from trope.detection.heads.base import Head
from trope.detection.heads.kernel import KernelHead
from trope.detection.metrics import Evaluation, evaluate_predictions, resolve_group_column
from trope.detection.model_card import format_model_card
from trope.detection.storage import DetectorState, Metadata, save_state
from trope.detection.uncertainty import choose_margin
from trope.errors import TropeError

HELD_OUT_FOLD_COUNT = 5
MAX_LEAKED_FRACTION = 0.25
"""Slogans recur in real data. Past this fraction, the split itself is wrong."""


def train(
    table: TableSources,
    output: PathInput,
    *,
    validation: TableSources | None = None,
    method: str = "kernel",
    image_encoder: str | None = None,
    text_encoder: str | None = None,
    fusion: str = "concat",
    raw_text: bool = False,
    seed: int = 0,
    by: str | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> Evaluation:
    """Train a detector, and save it.

    Args:
        table: labelled tables, in files or in memory, or a directory such as MultiMM's release.
        output: a new directory for the detector.
        validation: the table to hold out. By default, the rows whose `split` says so, or else a
            fifth of the rows, chosen so that no image or text is on both sides.
        method: "kernel", or the paper's "semd".
        image_encoder: a hub id or a directory, in place of the method's image encoder.
        text_encoder: likewise, for its text encoder.
        fusion: how SEMD joins its embeddings: "concat", "add" or "max".
        raw_text: keep case, punctuation and layout, which can give the label away.
        seed: the seed of the split and of training.
        by: also score each value of this column separately.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "float16".

    Returns:
        The scores on the held-out rows.

    Raises:
        TropeError: `output` exists, or the rows are too few, invalid, or leak across the split.
    """
    config = create_config(method, image_encoder, text_encoder)
    config = replace(config, fusion=fusion, raw_text=raw_text, seed=seed)
    head_class = get_head_class(method)
    if fusion != "concat" and not head_class.supports_fusion:
        raise TropeError('`fusion` is a setting of SEMD. Drop it, or use `method="semd"`.')
    files.require_output_available(Path(output))
    examples, notes = _read_training_examples(table, validation)
    by = resolve_group_column(by, examples)
    examples = fill_missing_text(examples)
    train_examples, validation_examples = _split_examples(examples, seed, notes)

    featurizer = Featurizer(config.encoders, raw_text, device, precision)
    head, margin = fit_head(config, featurizer, train_examples, validation_examples)
    embeddings = featurizer.encode_examples(validation_examples)
    predictions = head.predict(embeddings, len(validation_examples))
    if head.uses_validation:
        notes.append("The learning rate was chosen on these held-out rows.")
    elif not any(example.split == "validation" for example in examples):
        train_examples = examples
        head, margin = fit_head(config, featurizer, train_examples)
        notes.append("After scoring, the detector was refitted on all the rows.")
    evaluation = evaluate_predictions(validation_examples, [predictions], by)
    evaluation = replace(evaluation, notes=tuple(notes))
    state = create_state(head, margin, featurizer, train_examples)
    model_card = format_model_card(state.metadata, train_examples, evaluation)
    save_state(replace(state, model_card=model_card), Path(output))
    return evaluation


def fit_head(
    config: DetectorConfig,
    featurizer: Featurizer,
    examples: Sequence[Example],
    validation_examples: Sequence[Example] = (),
) -> tuple[Head, float]:
    """Return a trained head, and the uncertainty margin from its held-out probabilities."""
    data = create_training_data(featurizer, examples)
    if not data.embeddings:
        raise TropeError("No row has an image or any words. Fill the image or the text column.")
    config = replace(config, encoders={name: config.encoders[name] for name in data.embeddings})
    head_class = get_head_class(config.method)
    held_out = data
    if head_class.uses_validation:
        held_out = create_training_data(featurizer, validation_examples)
    head, probabilities = head_class.fit(config, data, held_out, featurizer.encode_texts)
    return head, choose_margin(probabilities, held_out.metaphor)


def create_training_data(featurizer: Featurizer, examples: Sequence[Example]) -> TrainingData:
    """Encode the examples, and group their near-duplicates."""
    return TrainingData(
        embeddings=featurizer.encode_examples(examples),
        metaphor=np.array([example.metaphor for example in examples]),
        sentiment=np.array([example.sentiment for example in examples]),
        groups=group_near_duplicates(examples),
    )


def create_state(
    head: Head, margin: float, featurizer: Featurizer, examples: Sequence[Example]
) -> DetectorState:
    """Complete a trained head with its source and target names, pinned encoders and row hashes."""
    tensors = dict(head.tensors)
    tensors["seen"] = np.unique(
        [key for example in examples for key in hash_identity_keys(example)]
    )
    vocabularies: dict[str, domains.DomainVocabulary] = {}
    if isinstance(head, KernelHead):
        data = create_training_data(featurizer, examples)
        points = head.project(data.embeddings, len(examples))
        texts = [example.text or "" for example in examples]
        queries = domains.create_queries(head.config, data.embeddings, points, texts)
        vocabularies, domain_tensors = fit_domains(examples, queries, data.groups, featurizer)
        tensors |= add_key_prefix("domains", domain_tensors)
    encoders = dict(head.config.encoders)
    for modality, spec in encoders.items():
        if not Path(spec.model).exists():
            revision = featurizer.get_encoder(modality).get_revision()
            encoders[modality] = replace(spec, revision=revision)
    metadata = Metadata(replace(head.config, encoders=encoders), vocabularies, margin)
    return DetectorState(metadata, tensors)


def hash_identity_keys(example: Example) -> list[int]:
    """Return short hashes, by which `evaluate` recognises a training row's image or text."""
    return [int.from_bytes(hashlib.sha256(key).digest()[:7]) for key in example.identity_keys]


def _read_training_examples(
    table: TableSources, validation: TableSources | None
) -> tuple[list[Example], list[str]]:
    examples, notes = read_examples(table)
    if validation is not None:
        validation_examples, validation_notes = read_examples(validation)
        examples += [replace(example, split="validation") for example in validation_examples]
        notes += [note for note in validation_notes if note not in notes]
    if test_count := sum(example.split == "test" for example in examples):
        notes.append(f"The {test_count:,} test rows were left for `trope evaluate`.")
    examples = [example for example in examples if example.split != "test"]
    splits.require_both_classes([e for e in examples if e.split != "validation"])
    return examples, notes


def _split_examples(
    examples: Sequence[Example], seed: int, notes: list[str]
) -> tuple[list[Example], list[Example]]:
    validation = [example for example in examples if example.split == "validation"]
    if not validation:
        splits.require_both_classes(examples)  # texts from OCR may repeat
        folds = assign_grouped_folds(examples, HELD_OUT_FOLD_COUNT, seed)
        notes.append("Scored on a fifth of the rows, held out with their near-duplicates.")
        return list(compress(examples, folds != 0)), list(compress(examples, folds == 0))
    training = [example for example in examples if example.split != "validation"]
    is_leaked = np.array(splits.find_leaked_examples(validation, training))
    leak = (
        f"{is_leaked.sum():,} of the {len(validation):,} validation rows repeat a training row's"
        " image or text"
    )
    if is_leaked.mean() > MAX_LEAKED_FRACTION:
        raise TropeError(f"The split leaks: {leak}. Remove them, or give no split.")
    if is_leaked.any():
        notes.append(f"{leak}, and are not scored.")
    return training, list(compress(validation, ~is_leaked))
