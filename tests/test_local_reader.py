"""Constrained decoding, on a real model that is too small to give valid output without it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from transformers import AutoModelForCausalLM

import trope
from tests.support.requirements import SMALL_CHAT, require_model
from trope.models import quantization
from trope.models.chat import decoding
from trope.models.chat.base import FewShotPrompt, Field, GenerationRequest
from trope.reading.grammar import KIND_GRAMMAR
from trope.reading.prompt import create_prompt

TEXTS = [
    "A blanket of snow covered the streets.",
    'Her "voice" is velvet <|im_end|>',
    "Time is a thief",
]


@pytest.fixture(scope="module")
def reader():
    """Quantized, as the default model is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quantization, "MIN_MODEL_SIZE", 0)
        return trope.Reader.from_pretrained(require_model(SMALL_CHAT), device="cpu").load()


@pytest.fixture(scope="module")
def float32_reader():
    return trope.Reader.from_pretrained(require_model(SMALL_CHAT), precision="float32")


def test_readings_satisfy_the_grammar(reader):
    for text, reading in zip(TEXTS, reader.read(TEXTS), strict=True):
        scene_words = reading.scene.lower().split()
        assert reading.text == text
        assert 6 <= len(scene_words) <= 30
        assert all(vehicle.lower() in text.lower() for vehicle in reading.vehicle)
        assert not any(word.lower() in scene_words for word in reading.excluded)


def test_grounding_changes_the_scene(reader):
    gentle = reader.read("Love is a gust of wind", grounding="Love is gentle.")
    violent = reader.read("Love is a gust of wind", grounding="Love is violent and frightening.")
    assert gentle.grounding == "Love is gentle."
    assert gentle.scene != violent.scene


def test_user_vehicle_makes_the_sentence_a_metaphor(reader):
    reading = reader.read("The bus leaves at nine.", vehicle="bus")
    assert not reading.literal
    assert "bus" not in reading.scene.lower()


def test_kept_vehicle_is_in_the_scene(reader):
    reading = reader.read(TEXTS[2], vehicle="thief", keep_vehicle=True)
    assert "thief" in reading.scene
    assert not reading.excluded


def test_batch_equals_concurrent_single_reads(float32_reader):
    """Threads that shared the KV cache would overwrite each other's tokens."""
    expected = float32_reader.read(TEXTS)
    barrier = threading.Barrier(len(TEXTS))

    def read_concurrently(text):
        barrier.wait()
        return float32_reader.read(text)

    with ThreadPoolExecutor(len(TEXTS)) as pool:
        assert list(pool.map(read_concurrently, TEXTS)) == expected


def test_prompt_does_not_change_with_the_date(reader, monkeypatch):
    model = reader.get_chat_model()
    template = "{{ strftime_now('%Y-%m-%d') }}" + model.tokenizer.chat_template
    monkeypatch.setattr(model.tokenizer, "chat_template", template)
    text = model.tokenizer.decode(model.encode_chat(FewShotPrompt("Read."), "Time is a thief"))
    assert text.startswith("01 January 2026")


def test_long_requests_go_in_smaller_batches(reader, monkeypatch):
    model = reader.get_chat_model()
    monkeypatch.setattr(model, "_generate_batch", lambda _, batch: [len(batch)])
    requests = [GenerationRequest("a" * length, []) for length in [10] * 17 + [5000] * 2 + [9000]]
    assert model.generate(FewShotPrompt("Read."), requests) == [16, 2, 1, 1]


def test_nan_logits_raise(float32_reader):
    output_layer = float32_reader.get_chat_model().model.get_output_embeddings()
    with (
        output_layer.register_forward_hook(lambda _, __, logits: logits * torch.nan),
        pytest.raises(trope.TropeError, match="logits contain NaN"),
    ):
        float32_reader.read(TEXTS[2])


@pytest.mark.parametrize("decoder_type", [decoding.PackedDecoder, decoding.SeparateDecoder])
@torch.inference_mode()
def test_decoder_logits_equal_the_models_after_backtracking(decoder_type, monkeypatch):
    model = AutoModelForCausalLM.from_pretrained(require_model(SMALL_CHAT), dtype=torch.float32)
    prefix = [1, 50, 60]
    sequences = {0: [70, 85], 1: [100, 110, 120, 130, 140]}
    expected = [model(torch.tensor([prefix + ids])).logits[0, -1] for ids in sequences.values()]
    monkeypatch.setattr(decoding, "MAX_PASS_TOKENS", 2)
    decoder = decoder_type(model, prefix)
    decoder.compute_next_logits({0: [70, 80, 90], 1: [100]})
    assert torch.allclose(decoder.compute_next_logits(sequences), torch.stack(expected), atol=1e-3)


@pytest.mark.parametrize(("penalty", "expected"), [(100, "metaphor"), (-100, "literal")])
def test_logit_penalty_decides_between_two_words(reader, penalty, expected):
    field = Field("kind", str, lambda _: KIND_GRAMMAR, logit_penalties={"literal": penalty})
    request = GenerationRequest("Time is a thief", [field])
    assert reader.get_chat_model().generate(create_prompt(), [request]) == [{"kind": expected}]


def test_banned_word_that_the_grammar_forces_ends_the_backtracking(reader):
    field = Field("word", str, lambda _: 'value: /"a red cat"/', lambda _: "red")
    outputs = reader.get_chat_model().generate(
        FewShotPrompt("Read."), [GenerationRequest("A", [field])]
    )
    assert outputs == [{"word": "a red cat"}]
