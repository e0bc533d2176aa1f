"""The losses with which an image-text model is fine-tuned."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from trope.data.images import ImageInput
from trope.models.similarity import BlipSimilarityModel, SimilarityModel

TEMPERATURE = 0.07


def iter_losses(model: SimilarityModel, batch: list[tuple[str, ImageInput]]) -> Iterator[Tensor]:
    """Yield the loss of a batch of matching (text, image) pairs, as `fine_tune` expects it."""
    texts, images = zip(*batch, strict=True)
    if isinstance(model, BlipSimilarityModel):
        yield compute_blip_loss(model, texts, images)
    else:
        yield compute_contrastive_loss(model.embed_texts(texts) @ model.embed_images(images).T)


def compute_contrastive_loss(similarities: Tensor) -> Tensor:
    """Return the symmetric InfoNCE loss of a square matrix whose diagonal holds the matches."""
    logits = similarities.float() / TEMPERATURE
    labels = torch.arange(len(logits), device=logits.device)
    text_to_image_loss = functional.cross_entropy(logits, labels)
    image_to_text_loss = functional.cross_entropy(logits.T, labels)
    return (text_to_image_loss + image_to_text_loss) / 2


def compute_blip_loss(
    model: BlipSimilarityModel, texts: Sequence[str], images: Sequence[ImageInput]
) -> Tensor:
    """Return the contrastive loss plus the matching head's loss.

    Each text's negative example for the matching head is the previous image in the batch.
    """
    image_states = model.encode_images(images)
    negative_logits = model.compute_match_logits(texts, image_states.roll(1, 0))
    positive_logits = model.compute_match_logits(texts, image_states)
    logits = torch.cat([negative_logits, positive_logits]).float()
    labels = torch.arange(2, device=logits.device).repeat_interleave(len(texts))
    similarities = model.embed_texts(texts) @ model.project_image_states(image_states).T
    return compute_contrastive_loss(similarities) + functional.cross_entropy(logits, labels)
