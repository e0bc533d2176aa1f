"""Creating ONNX Runtime sessions, and running the graphs whose weights are inputs."""

from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from trope.parallel import MAX_WORKERS, count_available_cores

GRAPH_DIRECTORY = Path(__file__).parent / "graphs"
FATAL_SEVERITY = 4
Arrays = Mapping[str, np.ndarray]


class Graph:
    """The compiled graph `name` of `GRAPH_DIRECTORY`. Several threads may run it at once."""

    def __init__(self, name: str) -> None:
        self._get_session = cache(partial(create_session, GRAPH_DIRECTORY / f"{name}.onnx"))

    def run(self, inputs: Arrays, weights: Arrays, thread_count: int) -> dict[str, np.ndarray]:
        """Return the graph's outputs by name, of which "output" is the result."""
        session = self._get_session(thread_count)
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(names, {**inputs, **weights}), strict=True))


def choose_thread_count(item_count: int) -> int:
    """Return the threads for a graph, when `map_parallel` runs it on `item_count` items.

    Where the items occupy every core, one thread for each is a tenth faster than a shared pool.
    """
    core_count = count_available_cores()
    return 1 if min(item_count, MAX_WORKERS) >= core_count else core_count


def create_session(path: Path, thread_count: int) -> Any:
    """Return a CPU session of the model at `path`, which logs nothing and sends no telemetry."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_SEVERITY
    options.intra_op_num_threads = thread_count
    # Several sessions run at once, and a spinning thread would take a core from the others.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
