"""The token sequences that a distilled model is trained on, and generation from a scene model."""

import json
from collections.abc import Sequence
from typing import Any

import torch

from trope import progress
from trope.data.text import detect_language
from trope.models import causal, hub, kernels
from trope.models.causal import TokenSequence
from trope.models.device import DeviceConfig
from trope.reading import grammar, validation
from trope.reading.record import Reading
from trope.reading.request import ReadingRequest
from trope.reading.words import contains_phrase

MAX_SCENE_TOKENS = 50


def encode_scene_example(reading: Reading, tokenizer: Any) -> TokenSequence | None:
    """Encode a metaphor and its scene as a training example, or return None without a scene."""
    if not reading.scene:
        return None
    context = _encode_scene_prompt(reading.text, tokenizer)
    return TokenSequence(context, _encode_target(reading.scene, tokenizer))


def encode_reading_example(reading: Reading, tokenizer: Any) -> TokenSequence | None:
    """Encode a metaphor and the JSON that a reader generates, or return None if incomplete."""
    text = reading.text
    vehicles = []
    for phrase in reading.vehicle:
        if contains_phrase(text, phrase) and validation.is_short_phrase(phrase):
            vehicles.append(phrase.lower())
    has_sentences = reading.tenor and reading.grounding and reading.scene
    has_vehicles = vehicles or reading.literal
    has_translations = detect_language(text) == "en" or len(reading.excluded) == len(vehicles)
    if not (has_sentences and has_vehicles and has_translations):
        return None

    values = {
        "kind": "literal" if reading.literal else "metaphor",
        "tenor": reading.tenor,
        "vehicle": vehicles[: grammar.MAX_VEHICLES],
        "english": reading.excluded,
        "grounding": reading.grounding,
        "draw_vehicle": bool(vehicles and not reading.excluded),
        "scene": reading.scene,
    }
    fields = grammar.create_fields(ReadingRequest(text, is_for_student=True))
    output = {field.name: values[field.name] for field in fields}
    context = tokenizer.apply_chat_template([{"role": "user", "content": text}], return_dict=False)
    return TokenSequence(context, _encode_target(json.dumps(output, ensure_ascii=False), tokenizer))


def generate_scenes(
    name: str, texts: Sequence[str], device_config: DeviceConfig, tokenizer_name: str | None = None
) -> list[str]:
    """Generate a scene for each metaphor with a scene model, such as GOME-G or ViPE.

    Args:
        name: the model's hub id or directory.
        texts: the metaphors.
        device_config: where to run the model.
        tokenizer_name: the model whose tokenizer to use, if not its own.

    Raises:
        TropeError: if the model cannot be loaded.
    """
    tokenizer = hub.load_tokenizer(tokenizer_name or name, "systems")
    tokenizer.pad_token = tokenizer.eos_token
    tokenizer.padding_side = "left"
    model = causal.load_model(name, "systems", device_config.dtype).to(device_config.device)
    scenes = []
    for start in progress.track_progress("Writing scenes", range(0, len(texts), causal.BATCH_SIZE)):
        batch = texts[start : start + causal.BATCH_SIZE]
        prompts = [_encode_scene_prompt(text, tokenizer) for text in batch]
        inputs = tokenizer.pad({"input_ids": prompts}, return_tensors="pt").to(device_config.device)
        with torch.inference_mode(), kernels.use_fast_linear(device_config):
            token_ids = model.generate(
                **inputs,
                max_new_tokens=MAX_SCENE_TOKENS,
                pad_token_id=tokenizer.eos_token_id,
                do_sample=False,
            )
        generated_ids = token_ids[:, inputs.input_ids.shape[1] :]
        scenes += tokenizer.batch_decode(generated_ids, skip_special_tokens=True)
    return [" ".join(scene.split()) for scene in scenes]


def _encode_scene_prompt(text: str, tokenizer: Any) -> list[int]:
    """Use ViPE's prompt format, so that `generate_scenes` runs both ViPE and a student."""
    return [tokenizer.eos_token_id, *causal.encode_text(tokenizer, text), tokenizer.eos_token_id]


def _encode_target(text: str, tokenizer: Any) -> list[int]:
    return [*causal.encode_text(tokenizer, text), tokenizer.eos_token_id]
