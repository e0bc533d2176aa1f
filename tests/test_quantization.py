"""Quantized weights and the prompt's KV cache, which a CPU reader keeps on disk."""

import pytest
import torch
from transformers import AutoModelForCausalLM, GPT2Config, SmolLM3Config

import trope
from trope.models import quantization
from trope.models.cache import list_cache_files
from trope.models.chat.decoding import PackedDecoder
from trope.models.quantized_matrices import QuantizedMatrices, save_matrices

CONFIGS = {
    "grouped": SmolLM3Config(
        vocab_size=200,
        hidden_size=96,
        intermediate_size=130,
        num_hidden_layers=4,
        num_attention_heads=4,
        num_key_value_heads=2,
        pad_token_id=0,
    ),
    "gpt2": GPT2Config(vocab_size=200, n_embd=96, n_layer=2, n_head=4),
}
TOKENS = torch.arange(5, 25)[None]


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("TROPE_CACHE", str(tmp_path / "cache"))
    with torch.inference_mode():
        yield tmp_path / "cache"


def create_model(name="grouped"):
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(CONFIGS[name]).bfloat16().eval()


def compute_relative_error(actual, expected):
    return (actual - expected).norm() / expected.norm()


@pytest.mark.parametrize(("bit_count", "tolerance"), [(4, 0.11), (8, 0.015)])
def test_products_are_accurate_for_any_shape(bit_count, tolerance, tmp_path):
    torch.manual_seed(0)
    weights = [torch.randn(*torch.randint(30, 300, (2,)).tolist()) for _ in range(20)]
    weights[0][3] = 0
    save_matrices((quantization.quantize_matrix(w, bit_count) for w in weights), tmp_path)
    matrices = QuantizedMatrices(tmp_path, len(weights), thread_count=1)
    for index, weight in enumerate(weights):
        inputs = torch.randn(2, 3, weight.shape[1])
        actual = torch.from_numpy(matrices.multiply(inputs.numpy(), index))
        assert compute_relative_error(actual, inputs @ weight.T) < tolerance


@pytest.mark.parametrize("name", CONFIGS)
def test_quantized_model_matches_float32(name):
    expected = create_model(name).float()(TOKENS).logits
    model = quantization.load_quantized_model(lambda: create_model(name), name)
    assert compute_relative_error(model(TOKENS).logits, expected) < 0.03


def test_weights_are_quantized_once_for_each_revision(monkeypatch):
    expected = quantization.load_quantized_model(create_model, "a")(TOKENS).logits
    monkeypatch.setattr(quantization, "quantize_matrix", lambda *_: 1 / 0)
    actual = quantization.load_quantized_model(create_model, "a")(TOKENS).logits
    assert torch.equal(actual, expected)
    with pytest.raises(ZeroDivisionError):
        quantization.load_quantized_model(create_model, "b")


def test_prefix_is_computed_once_for_each_model_and_prompt():
    model = create_model().float()
    passes = []
    model.register_forward_hook(lambda *_: passes.append(1))
    expected = PackedDecoder(model, [1, 2, 3]).compute_next_logits({0: [4]})
    for prefix, fingerprint, expected_pass_count in [
        ([1, 2, 4], "a", 1),
        ([1, 2, 3], "b", 1),
        ([1, 2, 3], "a", 1),
        ([1, 2, 3], "a", 0),
    ]:
        passes.clear()
        decoder = PackedDecoder(model, prefix, fingerprint)
        assert len(passes) == expected_pass_count
    assert torch.equal(decoder.compute_next_logits({0: [4]}), expected)


def test_damaged_cache_is_named_and_can_be_cleared():
    quantization.load_quantized_model(create_model, "a")
    for path in list_cache_files():
        path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(trope.TropeError, match="Delete that directory"):
        quantization.load_quantized_model(create_model, "a")
    trope.clear_cache()
    assert quantization.load_quantized_model(create_model, "a")(TOKENS).logits.isfinite().all()


def test_model_loads_without_a_writable_cache(cache_directory):
    cache_directory.write_text("not a directory")
    assert quantization.load_quantized_model(create_model, "a")(TOKENS).logits.isfinite().all()
