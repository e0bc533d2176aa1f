"""The baseline of `finding.py`: the same model and weights through transformers, in batches."""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file
from sentencex import segment
from transformers import AutoModel, AutoTokenizer

from trope.data.text import normalize_text

DETECTOR = Path(__file__).parents[1] / "src/trope/detection/default"
BATCH_SIZE = 32


@torch.inference_mode()
def print_metaphors(path):
    spec = json.loads((DETECTOR / "detector.json").read_text("utf-8"))["text_classifier"]
    source = {"revision": spec["revision"], "local_files_only": True}
    tokenizer = AutoTokenizer.from_pretrained(spec["model"], **source)
    model = AutoModel.from_pretrained(spec["model"], **source)
    weights = load_file(DETECTOR / "weights.safetensors")
    for name, module in model.named_modules():
        prefix = f"text_classifier.adapters.{name}"
        if f"{prefix}.up" in weights:
            module.weight += weights[f"{prefix}.up"].float() @ weights[f"{prefix}.down"].float()
    weight, bias = (weights[f"text_classifier.output.text.{n}"][0] for n in ("weight", "bias"))

    sentences = [text.strip() for text in segment("en", path.read_text("utf-8")) if text.strip()]
    probabilities = []
    for start in range(0, len(sentences), BATCH_SIZE):
        texts = list(map(normalize_text, sentences[start : start + BATCH_SIZE]))
        inputs = tokenizer(
            texts, padding=True, truncation=True, max_length=spec["max_tokens"], return_tensors="pt"
        )
        tokens = model(**inputs).last_hidden_state
        is_token = inputs.attention_mask[..., None].bool()
        mean = (tokens * is_token).sum(1) / is_token.sum(1)
        maximum = tokens.masked_fill(~is_token, -torch.inf).amax(1)
        probabilities += (torch.cat([mean, maximum], 1) @ weight + bias).sigmoid().tolist()
    for probability, text in sorted(zip(probabilities, sentences, strict=True), reverse=True):
        if probability >= 0.5:
            print(json.dumps({"text": text, "metaphor_probability": probability}))


if __name__ == "__main__":
    print_metaphors(Path(sys.argv[1]))
