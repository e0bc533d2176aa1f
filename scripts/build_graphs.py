"""Compile the encoders' ONNX graphs from their text form, beside it.

    python -m scripts.build_graphs

The compiled files are committed, because importing `onnx` takes a second.
"""

import onnx
import onnx.inliner

from trope.models.onnx_runtime.graph import GRAPH_DIRECTORY

HEADER = '<ir_version: 10, opset_import: ["": 20, "trope": 1]>'
FUNCTIONS_PATH = GRAPH_DIRECTORY / "functions.onnxtxt"


def compile_graphs():
    """Return the content of each compiled file, by its path."""
    functions = FUNCTIONS_PATH.read_text()
    contents = {}
    for path in sorted(set(GRAPH_DIRECTORY.glob("*.onnxtxt")) - {FUNCTIONS_PATH}):
        model = onnx.parser.parse_model("\n".join([HEADER, path.read_text(), functions]))
        inlined_model = onnx.inliner.inline_local_functions(model)
        onnx.checker.check_model(inlined_model, full_check=True)
        contents[path.with_suffix(".onnx")] = inlined_model.SerializeToString()
    return contents


if __name__ == "__main__":
    for path, content in compile_graphs().items():
        path.write_bytes(content)
