"""Products with quantized weight matrices, through ONNX Runtime's `MatMulNBits`.

Each session has its own thread pool, so a session for each matrix would start thousands of
threads. A graph therefore holds several products, each with an input that is empty by default.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

MATRICES_PER_GRAPH = 14
WEIGHTS_FILE_NAME = "weights.bin"
BLOCK_SIZE = 64
"""The number of consecutive weights in a row that share a scale and a zero point."""
INT8_ACCURACY_LEVEL = 4  # `MatMulNBits` then quantizes each block of the input to int8
ALIGNMENT_BYTES = 64
FATAL_LOG_LEVEL = 4
PROVIDERS = ["CPUExecutionProvider"]


class QuantizedMatrix(NamedTuple):
    """A weight matrix in the layout of `MatMulNBits`.

    Attributes:
        levels: packed uint8 of shape (rows, blocks, bytes of a block).
        scales: float32 of shape (rows, blocks).
        zero_points: packed uint8 of shape (rows, bytes of a row's zero points).
        column_count: the matrix's width, before padding to whole blocks.
        bit_count: 4 or 8.
    """

    levels: np.ndarray
    scales: np.ndarray
    zero_points: np.ndarray
    column_count: int
    bit_count: int


def save_matrices(matrices: Iterable[QuantizedMatrix], directory: Path) -> None:
    """Write the graphs and their weights in `directory`, with one matrix in memory at a time."""
    graphs: dict[int, onnx.GraphProto] = defaultdict(lambda: onnx.GraphProto(name="products"))
    with (directory / WEIGHTS_FILE_NAME).open("wb") as weights_file:
        for index, matrix in enumerate(matrices):
            _add_product(graphs[index // MATRICES_PER_GRAPH], index, matrix, weights_file)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    for graph_index, graph in graphs.items():
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        onnx.save(model, directory / f"{graph_index}.onnx")


class QuantizedMatrices:
    """Multiplies by the `matrix_count` matrices that `save_matrices` wrote. Thread safe."""

    def __init__(self, directory: Path, matrix_count: int, thread_count: int) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = FATAL_LOG_LEVEL
        options.enable_cpu_mem_arena = False  # each session would keep its largest output
        # After a product, the cores belong to torch or to the next session.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._sessions = []
        for graph_index in range(math.ceil(matrix_count / MATRICES_PER_GRAPH)):
            path = directory / f"{graph_index}.onnx"
            self._sessions.append(onnxruntime.InferenceSession(path, options, PROVIDERS))

    def multiply(self, inputs: np.ndarray, index: int) -> np.ndarray:
        """Return `inputs @ matrix.T` in float32, for the matrix at `index`."""
        session = self._sessions[index // MATRICES_PER_GRAPH]
        rows = inputs.reshape(-1, inputs.shape[-1])
        (outputs,) = session.run([f"outputs_{index}"], {f"inputs_{index}": rows})
        return outputs.reshape(*inputs.shape[:-1], outputs.shape[1])


def _add_product(
    graph: onnx.GraphProto, index: int, matrix: QuantizedMatrix, weights_file: BinaryIO
) -> None:
    input_name, output_name = f"inputs_{index}", f"outputs_{index}"
    input_shape = [None, matrix.column_count]
    graph.input.append(helper.make_tensor_value_info(input_name, TensorProto.FLOAT, input_shape))
    graph.output.append(helper.make_tensor_value_info(output_name, TensorProto.FLOAT, None))
    tensors = [
        numpy_helper.from_array(np.empty((0, matrix.column_count), np.float32), input_name),
        _write_tensor(f"levels_{index}", matrix.levels, weights_file),
        _write_tensor(f"scales_{index}", matrix.scales, weights_file),
        _write_tensor(f"zero_points_{index}", matrix.zero_points, weights_file),
    ]
    graph.initializer.extend(tensors)
    product = helper.make_node(
        "MatMulNBits",
        [tensor.name for tensor in tensors],
        [output_name],
        domain="com.microsoft",
        K=matrix.column_count,
        N=len(matrix.levels),
        bits=matrix.bit_count,
        block_size=BLOCK_SIZE,
        accuracy_level=INT8_ACCURACY_LEVEL,
    )
    graph.node.append(product)


def _write_tensor(name: str, array: np.ndarray, weights_file: BinaryIO) -> TensorProto:
    """Append `array` to the weights file, and return a tensor that refers to it."""
    weights_file.write(bytes(-weights_file.tell() % ALIGNMENT_BYTES))
    tensor = TensorProto(
        name=name,
        dims=array.shape,
        data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
        data_location=TensorProto.EXTERNAL,
    )
    extent = {"location": WEIGHTS_FILE_NAME, "offset": weights_file.tell(), "length": array.nbytes}
    for key, value in extent.items():
        tensor.external_data.add(key=key, value=str(value))
    weights_file.write(array.data)
    return tensor
