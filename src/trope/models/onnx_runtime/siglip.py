"""SigLIP 2's image encoder."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from PIL import Image

from trope.models.base_encoder import (
    BaseImageEncoder,
    ImageTrace,
    LayerGradient,
    select_traced_layers,
)
from trope.models.onnx_runtime.graph import Arrays, Graph, choose_thread_count
from trope.models.onnx_runtime.siglip_gradients import (
    Step,
    backpropagate_layer,
    backpropagate_pooling,
)
from trope.models.onnx_runtime.weights import load_snapshot, map_weights, select_weights
from trope.parallel import map_parallel

IMAGE_SIDE = 224
PATCH_SIDE = 16
LAYER_COUNT = 12


class _SiglipModel:
    def __init__(self, weights: Arrays) -> None:
        self._embedding_graph = Graph("siglip_embeddings")
        self._embedding_weights = select_weights(weights, "vision_model.embeddings.")
        layer_graph = Graph("siglip_layer")
        self._stages = [
            (layer_graph, select_weights(weights, f"vision_model.encoder.layers.{index}."))
            for index in range(LAYER_COUNT)
        ]
        pooling_weights = select_weights(weights, "vision_model.head.")
        for name, weight in select_weights(weights, "vision_model.post_layernorm.").items():
            pooling_weights[f"post_layernorm_{name}"] = weight
        self._stages.append((Graph("siglip_pooling"), pooling_weights))

    def iter_steps(self, image: Image.Image, thread_count: int) -> Iterator[Step]:
        """Run each layer and then the pooling, whose output is the embedding."""
        inputs = {"patches": _split_into_patches(image)}
        outputs = self._embedding_graph.run(inputs, self._embedding_weights, thread_count)
        for graph, weights in self._stages:
            tokens = outputs["output"]
            outputs = graph.run({"tokens": tokens}, weights, thread_count)
            yield Step(tokens, weights, outputs)

    def encode_image(self, image: Image.Image, thread_count: int) -> np.ndarray:
        for step in self.iter_steps(image, thread_count):
            output = step.outputs["output"]
        return output[0]


class SiglipEncoder(BaseImageEncoder):
    """Runs `SIGLIP_IMAGE_SPEC` in float32 on the CPU, one image in each thread."""

    def encode(self, items: Sequence[Image.Image]) -> np.ndarray:
        encode = partial(self.load().encode_image, thread_count=choose_thread_count(len(items)))
        return np.stack(map_parallel(encode, items))

    def trace_image(self, image: Image.Image) -> ImageTrace:
        *layers, pooling = self.load().iter_steps(image, choose_thread_count(1))
        backpropagate = partial(_backpropagate, select_traced_layers(layers), pooling)
        return ImageTrace(pooling.outputs["output"][0], backpropagate)

    def _load_model(self) -> _SiglipModel:
        return _SiglipModel(load_snapshot(self.spec, self.parameter, map_weights))


def _split_into_patches(image: Image.Image) -> np.ndarray:
    """Return (patch, channel * y * x), from -1 to 1."""
    resized = image.resize((IMAGE_SIDE, IMAGE_SIDE), Image.Resampling.BILINEAR)
    pixels = np.asarray(resized, np.float32) / 127.5 - 1
    grid_side = IMAGE_SIDE // PATCH_SIDE
    grid = pixels.reshape(grid_side, PATCH_SIDE, grid_side, PATCH_SIDE, 3)
    return grid.transpose(0, 2, 4, 1, 3).reshape(grid_side**2, -1)


def _backpropagate(
    layers: Sequence[Step], pooling: Step, embedding_gradient: np.ndarray
) -> list[LayerGradient]:
    gradients = backpropagate_pooling(pooling, embedding_gradient.astype(np.float32))
    layer_gradients = []
    for layer in reversed(layers):
        gradients = backpropagate_layer(layer, gradients)
        layer_gradients.append(LayerGradient(layer.tokens, gradients))
    return layer_gradients[::-1]
