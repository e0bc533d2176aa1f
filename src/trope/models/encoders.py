"""Frozen encoders that turn images and texts into embeddings, for any model, on torch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from trope.errors import TropeError
from trope.models import hub, kernels, lora
from trope.models.base_encoder import (
    Adapters,
    BaseEncoder,
    BaseImageEncoder,
    BaseTextEncoder,
    EncodedTokens,
    ImageTrace,
    LayerGradient,
    select_traced_layers,
)
from trope.models.device import DeviceConfig, resolve_device
from trope.models.spec import EncoderSpec, Pooling

FLOAT32_BATCH_SIZE = 32
CPU_IMAGE_BATCH_SIZE = 4
"""The activations of more images do not fit in a CPU's cache."""
SIGLIP_TOKEN_COUNT = 64


class Encoder(BaseEncoder):
    """A transformers model on one device."""

    def __init__(
        self, spec: EncoderSpec, device_config: DeviceConfig, adapters: Adapters | None = None
    ) -> None:
        super().__init__(spec, device_config.precision, adapters)
        self.device_config = device_config

    @contextmanager
    def use_model(self) -> Iterator[Any]:
        """Yield the model for the calling thread's exclusive use, with the fast CPU kernels."""
        # The lock also covers the tokenizer, which is not thread safe.
        with self._lock, kernels.use_fast_linear(self.device_config):
            yield self.load()

    def encode(self, items: Sequence[Any]) -> np.ndarray:
        def encode_batch(batch: list[Any]) -> np.ndarray:
            return self.forward(self.preprocess(batch)).cpu().numpy()

        return np.stack(self._map_batches(encode_batch, items))

    def forward(self, inputs: Any) -> Tensor:
        """Return the pooled embeddings of a batch from `preprocess`."""
        output = self.load()(**inputs.to(self.device_config.device))
        return self._pool_output(output, inputs.get("attention_mask"))

    def preprocess(self, items: list[Any]) -> Any:
        """Return the model's keyword arguments for a batch of items."""
        raise NotImplementedError

    def _pool_output(self, output: Any, mask: Tensor | None) -> Tensor:
        return torch.cat([pool_tokens(output, mask, pooling) for pooling in self.spec.pooling], 1)

    def _choose_batch_size(self) -> int:
        if self.precision != "float32":
            return 1  # a batch's shape changes the rounding enough to move a probability
        if isinstance(self, BaseImageEncoder) and self.device_config.device.type == "cpu":
            return CPU_IMAGE_BATCH_SIZE
        return FLOAT32_BATCH_SIZE

    def _map_batches(
        self, process_batch: Callable[[list[Any]], Iterable[Any]], items: Sequence[Any]
    ) -> list[Any]:
        """Return the result of `process_batch` for each of `items`, in order."""
        batch_size = self._choose_batch_size()
        # Texts of similar length need little padding.
        order = np.argsort([len(item) if isinstance(item, str) else 0 for item in items])
        results: list[Any] = []
        with self.use_model(), torch.inference_mode():
            for start in range(0, len(items), batch_size):
                batch = [items[index] for index in order[start : start + batch_size]]
                results.extend(process_batch(batch))
        return [results[index] for index in np.argsort(order)]

    def _load_model(self) -> Any:
        from transformers import AutoModel

        depth = {"num_hidden_layers": self.spec.layers} if self.spec.layers else {}
        model = self._load_pretrained(AutoModel, use_safetensors=True, **depth)
        tower = getattr(model, self.tower, model).requires_grad_(False)
        lora.merge_adapters(tower, self.adapters)
        return tower.to(self.device_config.device, self.device_config.dtype)

    def _load_pretrained(self, auto_class: Any, **arguments: Any) -> Any:
        return hub.load_pretrained(
            auto_class.from_pretrained,
            self.spec.model,
            self.parameter,
            revision=self.spec.revision,
            trust_remote_code=False,
            **arguments,
        )


class ImageEncoder(Encoder, BaseImageEncoder):
    """Encodes RGB images."""

    @cached_property
    def processor(self) -> Any:
        from transformers import AutoImageProcessor

        # Always Pillow's resizing, so that results do not depend on whether torchvision exists.
        return self._load_pretrained(AutoImageProcessor, backend="pil")

    def preprocess(self, items: list[Image.Image]) -> Any:
        inputs = self.processor(
            images=items, input_data_format="channels_last", return_tensors="pt"
        )
        return inputs.to(self.device_config.dtype)

    def trace_image(self, image: Image.Image) -> ImageTrace:
        with self.use_model() as model, torch.inference_mode(False), torch.enable_grad():
            inputs = self.preprocess([image]).to(self.device_config.device)
            inputs.pixel_values.requires_grad_()
            output = model(**inputs, output_hidden_states=True)
            embedding = self._pool_output(output, None)[0]
        layer_inputs = select_traced_layers(output.hidden_states[:-1])
        return ImageTrace(_to_numpy(embedding), partial(_backpropagate, embedding, layer_inputs))


class TextEncoder(Encoder, BaseTextEncoder):
    """Encodes strings."""

    @cached_property
    def tokenizer(self) -> Any:
        return hub.load_tokenizer(self.spec.model, self.parameter, self.spec.revision)

    def preprocess(self, items: list[str]) -> Any:
        return tokenize_texts(self.tokenizer, self.load().config, items, self.spec.max_tokens)

    def tokenize_with_offsets(self, texts: list[str]) -> tuple[Any, np.ndarray]:
        """Return the model's inputs for `texts`, and the character spans as (text, token, 2)."""
        inputs = self.tokenizer(
            texts,
            padding=True,
            truncation=True,
            max_length=self.spec.max_tokens,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        offsets = inputs.pop("offset_mapping").numpy()
        return inputs.to(self.device_config.device), offsets

    def encode_tokens(self, texts: Sequence[str]) -> list[EncodedTokens]:
        return self._map_batches(self._iter_encoded_tokens, texts)

    def _iter_encoded_tokens(self, texts: list[str]) -> Iterator[EncodedTokens]:
        inputs, offsets = self.tokenize_with_offsets(texts)
        embeddings = _to_numpy(self.load()(**inputs).last_hidden_state)
        for row, is_token in enumerate(inputs.attention_mask.bool().cpu().numpy()):
            yield EncodedTokens(embeddings[row, is_token], offsets[row, is_token])


def create_image_encoder(
    spec: EncoderSpec, device: str = "auto", precision: str = "auto"
) -> ImageEncoder:
    """Return an encoder that is not loaded yet. On a GPU, "auto" is float32, to allow batches."""
    config = resolve_device(device, precision)
    if precision == "auto" and config.device.type != "cpu":
        config = resolve_device(device, "float32")
    return ImageEncoder(spec, config)


def create_text_encoder(
    spec: EncoderSpec,
    device: str = "auto",
    precision: str = "auto",
    adapters: Adapters | None = None,
) -> TextEncoder:
    """Return an encoder that is not loaded yet. "auto" is float32, to allow batches."""
    precision = "float32" if precision == "auto" else precision
    return TextEncoder(spec, resolve_device(device, precision), adapters)


def tokenize_texts(tokenizer: Any, config: Any, texts: list[str], max_tokens: int) -> Any:
    """Return a padded batch of token tensors for a model with this transformers `config`."""
    # SigLIP pools the last position, and was trained to attend to its padding.
    is_siglip = config.model_type.startswith("siglip")
    return tokenizer(
        texts,
        padding="max_length" if is_siglip else True,
        max_length=SIGLIP_TOKEN_COUNT if is_siglip else max_tokens,
        truncation=True,
        return_attention_mask=not is_siglip,
        return_tensors="pt",
    )


def pool_tokens(output: Any, mask: Tensor | None, pooling: Pooling) -> Tensor:
    """Reduce a transformers model's `output` to (batch, width), over the tokens in `mask`."""
    if pooling == "own":
        if getattr(output, "pooler_output", None) is None:
            raise TropeError("The encoder has no pooled output. Choose another encoder.")
        return output.pooler_output.float().flatten(1)
    tokens = output.last_hidden_state.float()
    if tokens.ndim == 4:  # a convolutional network's (batch, channel, height, width)
        tokens = tokens.flatten(2).mT
    if pooling == "first":
        return tokens[:, 0]
    if mask is None:
        mask = torch.ones_like(tokens[..., 0])
    is_token = mask[..., None].bool()
    if pooling == "mean":
        return (tokens * is_token).sum(1) / is_token.sum(1)
    return tokens.masked_fill(~is_token, -torch.inf).amax(1)


def _backpropagate(
    embedding: Tensor, layer_inputs: Sequence[Tensor], embedding_gradient: np.ndarray
) -> list[LayerGradient]:
    gradients = torch.autograd.grad(
        embedding, layer_inputs, embedding.new_tensor(embedding_gradient)
    )
    return [
        LayerGradient(_to_numpy(activations[0]), _to_numpy(gradient[0]))
        for activations, gradient in zip(layer_inputs, gradients, strict=True)
    ]


def _to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy()
