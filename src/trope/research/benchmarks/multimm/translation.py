"""Translating the splits' texts, by a translation model, a chat model or a supplied column."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSeq2SeqLM

from trope.config import Chat
from trope.data.examples import Example
from trope.data.rows import normalize_column_name
from trope.errors import TropeError
from trope.models import hub
from trope.models.cache import get_or_compute_cached
from trope.models.chat.base import FewShotPrompt, Field, GenerationRequest, require_outputs
from trope.models.chat.factory import create_chat_model
from trope.models.device import resolve_device
from trope.research.benchmarks.multimm.partitions import Split

LANGUAGES = {"EN": "English", "CN": "Chinese"}
PARAMETER = "translators"
MAX_TOKENS = 128
FIELDS = [Field("translation", str, lambda _: r'value: /"[^"\\\x00-\x1f]{1,400}"/')]
Translate = Callable[[list[str]], list[str]]


def read_translations(splits: list[Split], column: str) -> list[Split]:
    """Return the splits with each text replaced by its cell in `column`."""
    key = normalize_column_name(column)
    if key not in splits[0].test[0].cells:
        raise TropeError(f"The data has no column {column!r}.")

    def replace_texts(examples: list[Example]) -> list[Example]:
        return [replace(example, text=example.cells.get(key, "")) for example in examples]

    return [split.map_examples(replace_texts) for split in splits]


def translate_splits(splits: list[Split], translator: Chat, target: str) -> list[Split]:
    """Return the splits with their texts translated into `target`, through the cache."""
    name = translator.model or ""
    if translator.url or not _load_pretrained(AutoConfig, name).is_encoder_decoder:
        translate = _create_chat_translator(translator, target)
    else:
        translate = _create_seq2seq_translator(translator)
    fingerprint = repr((name, translator.url or hub.get_revision(name, PARAMETER), target))

    def translate_examples(examples: list[Example]) -> list[Example]:
        lines = [" ".join((example.text or "").split()) for example in examples]
        unique = list(dict.fromkeys(filter(None, lines)))
        results = get_or_compute_cached(
            "Translating",
            fingerprint,
            [line.encode() for line in unique],
            lambda indices: map(str.encode, translate([unique[i] for i in indices])),
        )
        translations = dict(zip(unique, map(bytes.decode, results), strict=True))
        pairs = zip(examples, lines, strict=True)
        return [replace(example, text=translations.get(line, "")) for example, line in pairs]

    return [split.map_examples(translate_examples) for split in splits]


def _create_chat_translator(chat: Chat, target: str) -> Translate:
    model = create_chat_model(chat, parameter=PARAMETER)
    prompt = FewShotPrompt(f"Translate each advertisement into {LANGUAGES[target]}. Reply in JSON.")

    def translate_texts(texts: list[str]) -> list[str]:
        outputs = model.generate(prompt, [GenerationRequest(text, FIELDS) for text in texts])
        return [output["translation"] for output in require_outputs(outputs)]

    return translate_texts


def _create_seq2seq_translator(chat: Chat) -> Translate:
    """For a model of one direction, such as Marian's."""
    name, device = chat.model or "", resolve_device(chat.device).device
    tokenizer = hub.load_tokenizer(name, PARAMETER)
    model = _load_pretrained(AutoModelForSeq2SeqLM, name, use_safetensors=True).to(device)

    @torch.inference_mode()
    def translate_texts(texts: list[str]) -> list[str]:
        inputs = tokenizer(
            texts, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
        )
        tokens = model.generate(**inputs.to(device), max_new_tokens=MAX_TOKENS, do_sample=False)
        return tokenizer.batch_decode(tokens, skip_special_tokens=True)

    return translate_texts


def _load_pretrained(auto_class: Any, name: str, **arguments: Any) -> Any:
    return hub.load_pretrained(
        auto_class.from_pretrained, name, PARAMETER, trust_remote_code=False, **arguments
    )
