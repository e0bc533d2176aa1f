"""The default encoders give the same results on ONNX Runtime as on transformers."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.numpy import save_file

import trope
from scripts.build_graphs import compile_graphs
from tests.support.hub import COMMIT
from trope.data.text import normalize_text
from trope.detection import storage
from trope.detection.arrays import select_key_prefix
from trope.detection.config import KERNEL
from trope.detection.text_classifier import WORD_PATTERN, TextClassifier, find_overlaps
from trope.errors import ModelError
from trope.models import encoder_factory, encoders
from trope.models.device import DeviceConfig
from trope.models.encoder_factory import select_image_encoder, select_text_encoder
from trope.models.onnx_runtime import siglip
from trope.models.onnx_runtime.minilm import MinilmEncoder
from trope.models.onnx_runtime.siglip import SiglipEncoder
from trope.models.onnx_runtime.weights import load_snapshot, map_weights
from trope.models.spec import EncoderSpec

IMAGE_SPEC, TEXT_SPEC = KERNEL.encoders["image"], KERNEL.encoders["text"]
TEXTS = ["time is money", "母爱是温暖的港湾", "a", "debt is a cage " * 40, "𠀀𠀁 café 50 off"]
SLOW_IMPORTS = {"torch", "transformers", "scipy", "onnx", "rapidocr", "pyarrow", "httpx2"}


@pytest.fixture(scope="module")
def classifier_encoders(real_encoders):
    """The default text classifier's encoder on ONNX Runtime, and on torch."""
    state = storage.load_state(storage.DEFAULT_DIRECTORY)
    adapters = select_key_prefix("text_classifier.adapters", state.tensors)
    arguments = (state.metadata.text_classifier, "cpu", "float32", adapters)
    return select_text_encoder(*arguments), encoders.create_text_encoder(*arguments)


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def test_compiled_graphs_match_their_text():
    for path, content in compile_graphs().items():
        assert path.read_bytes() == content, "Run `python -m scripts.build_graphs`."


def test_image_embeddings_and_gradients_match_torch(ads):
    image = Image.open(ads / "planet.png").convert("RGB")
    encoder = select_image_encoder(IMAGE_SPEC, "cpu", "auto")
    reference = encoders.create_image_encoder(IMAGE_SPEC, "cpu", "float32")
    assert isinstance(encoder, SiglipEncoder)
    assert encoder.get_fingerprint() == reference.get_fingerprint()
    trace, expected_trace = encoder.trace_image(image), reference.trace_image(image)
    assert compute_relative_error(trace.embedding, expected_trace.embedding) < 1e-4
    gradient = np.random.default_rng(0).normal(size=len(trace.embedding))
    layers = zip(trace.backpropagate(gradient), expected_trace.backpropagate(gradient), strict=True)
    for actual, expected in layers:
        assert compute_relative_error(actual.activations, expected.activations) < 1e-4
        # In the early layers, torch's own gradients differ by 1e-3 from those in float64.
        assert compute_relative_error(actual.gradients, expected.gradients) < 5e-3


def test_text_embeddings_match_torch(real_encoders):
    encoder = select_text_encoder(TEXT_SPEC, "cpu", "auto")
    expected = encoders.create_text_encoder(TEXT_SPEC, "cpu").encode(TEXTS)
    assert isinstance(encoder, MinilmEncoder)
    assert encoder.encode(TEXTS) == pytest.approx(expected, abs=1e-4)


def test_tokens_with_adapters_match_torch(classifier_encoders):
    results = [encoder.encode_tokens(TEXTS) for encoder in classifier_encoders]
    for actual, expected in zip(*results, strict=True):
        assert actual.embeddings == pytest.approx(expected.embeddings, abs=1e-4)


@given(
    text=st.text("abcdeé ñßи 1970 时间是金钱𠀀 あ한", min_size=1, max_size=40).map(normalize_text)
)
def test_token_ids_and_their_words_match_transformers(classifier_encoders, text):
    encoder, reference = classifier_encoders
    tokenized = encoder.load().tokenizer.tokenize(text, encoder.spec.max_tokens)
    inputs, offsets = reference.tokenize_with_offsets([text])
    assert tokenized.ids == inputs.input_ids[0].tolist()
    words = [match.span() for match in WORD_PATTERN.finditer(text)]
    assert (find_overlaps(words, tokenized.offsets) == find_overlaps(words, offsets[0])).all()


@pytest.mark.parametrize(
    ("torch_version", "has_driver", "expected"),
    [
        ("2.13.0+cpu", True, False),
        ("2.13.0", False, False),
        ("2.13.0", True, True),
        ("2.13.0+cu128", True, True),
        ("2.13.0+rocm7.0", False, True),
    ],
)
def test_torch_is_asked_only_where_it_may_have_a_gpu(
    monkeypatch, torch_version, has_driver, expected
):
    def load_driver(name):
        if not has_driver:
            raise OSError(name)

    def report_gpu(device, precision="float32"):
        return DeviceConfig(torch.device("cuda"), precision)

    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr(encoder_factory, "version", lambda _: torch_version)
    monkeypatch.setattr("ctypes.CDLL", load_driver)
    monkeypatch.setattr("trope.models.device.resolve_device", report_gpu)
    assert isinstance(select_text_encoder(TEXT_SPEC, "auto", "auto"), encoders.Encoder) is expected


def test_weights_are_downloaded_once_and_truncated_ones_are_named(mock_hub, tmp_path):
    weight = np.arange(6, dtype=np.float32).reshape(2, 3)
    (repository := tmp_path / "repository").mkdir()
    save_file({"ids": np.arange(3), "weight": weight}, repository / "model.safetensors")
    mock_hub.add_repository("someone/encoder", repository)
    spec = EncoderSpec("someone/encoder", ("mean",), revision=COMMIT)
    assert load_snapshot(spec, "encoder", map_weights)["weight"].tolist() == weight.tolist()
    request_count = mock_hub.request_count
    directory = load_snapshot(spec, "encoder", lambda directory: directory.resolve(strict=True))
    assert mock_hub.request_count == request_count
    path = directory / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(ModelError, match="truncated or damaged"):
        load_snapshot(spec, "encoder", map_weights)


def test_an_explanation_runs_each_model_once(ads, monkeypatch):
    calls = []

    def record_calls(owner, name):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: calls.append(name) or function(*args))

    record_calls(siglip, "_split_into_patches")
    record_calls(TextClassifier, "predict")
    trope.detect([ads / "planet.png", None], ["Melting", "Sale"], explain=True, device="cpu")
    assert sorted(calls) == ["_split_into_patches", "predict"]


def test_the_command_imports_no_slow_library(ads):
    command = [sys.executable, "-X", "importtime", "-m", "trope", "detect", ads / "planet.png"]
    process = subprocess.run(
        [*command, "--explain", "--device", "cpu"], capture_output=True, text=True, check=True
    )
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "Our planet is melting" in process.stdout and "onnxruntime" in imported_modules
    assert imported_modules & SLOW_IMPORTS == set()
