"""The features that need a model, as a competent engineer would script them with transformers.

Each uses trope's weights in float32, keeps the model loaded, and batches texts of similar length.
"""

from functools import cache

import numpy as np
import pandas as pd
import torch
import transformers
from PIL import Image
from scipy import stats

from benchmarks.wide.settings import GPT2, MINILM, READING, SIGLIP
from benchmarks.wide.table_baselines import count_words, read_frame
from trope.illustration.scorer import QUALITY_PROMPT_WEIGHTS

BATCH_SIZE = 32


@cache
def load_pretrained(class_name, model, **options):
    model_class = getattr(transformers, class_name)
    return model_class.from_pretrained(model, local_files_only=True, **options)


def _iter_token_batches(tokenizer, texts):
    """Yield the indices and the padded tokens of each batch."""
    order = np.argsort([len(ids) for ids in tokenizer(texts).input_ids])
    for start in range(0, len(texts), BATCH_SIZE):
        indices = order[start : start + BATCH_SIZE]
        batch = [texts[index] for index in indices]
        options = {"padding": True, "truncation": True, "max_length": 128, "return_tensors": "pt"}
        yield indices, tokenizer(batch, **options)


@torch.inference_mode()
def _embed_texts(texts):
    model = load_pretrained("AutoModel", MINILM)
    embeddings = np.zeros((len(texts), model.config.hidden_size), np.float32)
    for indices, tokens in _iter_token_batches(load_pretrained("AutoTokenizer", MINILM), texts):
        sums = (model(**tokens).last_hidden_state * tokens.attention_mask[..., None]).sum(1)
        embeddings[indices] = torch.nn.functional.normalize(sums)
    return embeddings


@torch.inference_mode()
def _embed_prompts(prompts):
    tokenizer = load_pretrained("AutoTokenizer", SIGLIP)
    tokens = tokenizer(list(prompts), padding="max_length", max_length=64, return_tensors="pt")
    return load_pretrained("AutoModel", SIGLIP).text_model(tokens.input_ids).pooler_output


_embed_constant_prompts = cache(_embed_prompts)


@torch.inference_mode()
def _embed_images(paths):
    images = [Image.open(path).convert("RGB") for path in paths]
    pixels = load_pretrained("AutoImageProcessor", SIGLIP)(images, return_tensors="pt")
    return load_pretrained("AutoModel", SIGLIP).vision_model(**pixels).pooler_output


def run_stats(table, output):
    frame = read_frame(table)
    word_counts = frame.text.map(count_words).groupby(frame.culture).sum()
    metaphors = frame.query("metaphor == 1 and source != '' and target != ''")
    english, chinese = (
        metaphors.loc[metaphors.culture == culture, ["source", "target"]]
        for culture in ("EN", "CN")
    )
    english = english.map(str.lower)
    english_labels, chinese_labels = (np.unique(pairs).tolist() for pairs in (english, chinese))
    embeddings = _embed_texts(english_labels + chinese_labels)
    similarities = embeddings[len(english_labels) :] @ embeddings[: len(english_labels)].T
    matches = pd.Series(np.take(english_labels, similarities.argmax(1)), chinese_labels)
    translated = chinese.map(matches[similarities.max(1) >= 0.9].get).dropna()
    pair_ids = pd.concat([english, translated]).groupby(["source", "target"]).ngroup().to_numpy()
    shared_counts = []
    for _ in range(1999):
        first, second = np.split(np.random.permutation(pair_ids), [len(english)])
        shared_counts.append(len(np.intersect1d(first, second)))
    return word_counts, metaphors.groupby("culture").source.value_counts(), shared_counts


def run_evaluate(table, output):
    def compute_metrics(labels, scores, axis):
        positive_counts = labels.sum(axis)
        mean_ranks = (stats.rankdata(scores, axis=axis) * labels).sum(axis) / positive_counts
        negative_counts = labels.shape[axis] - positive_counts
        roc_auc = (mean_ranks - (positive_counts + 1) / 2) / negative_counts
        return np.stack([(labels == (scores > 0)).mean(axis), roc_auc])

    frame = read_frame(table)
    # A linear head's cost is negligible, so one dimension of the embedding stands in for it.
    samples = (frame.metaphor, _embed_texts(list(frame.text))[:, 0])
    options = {"paired": True, "n_resamples": 1000, "method": "percentile"}
    return stats.bootstrap(samples, compute_metrics, **options)


def run_rank(table, output):
    quality_prompts = _embed_constant_prompts(tuple(QUALITY_PROMPT_WEIGHTS))
    prompts = torch.cat([_embed_prompts(READING.values()), quality_prompts])
    return _embed_images(read_frame(table).image) @ prompts.T


def run_retrieval(table, output):
    frame = read_frame(table)
    return (_embed_prompts(frame.metaphor) @ _embed_images(frame.image).T).argsort(1)


@torch.inference_mode()
def run_figqa(table, output):
    tokenizer = load_pretrained("AutoTokenizer", GPT2, pad_token="<|endoftext|>")
    model = load_pretrained("AutoModelForCausalLM", GPT2)
    frame = read_frame(table)
    prefixes = tokenizer.bos_token + frame.startphrase + " "
    texts = [*(prefixes + frame.ending1), *(prefixes + frame.ending2)]
    losses = np.zeros(len(texts))
    for indices, tokens in _iter_token_batches(tokenizer, texts):
        targets = tokens.input_ids.masked_fill(tokens.attention_mask == 0, -100)[:, 1:]
        logits = model(tokens.input_ids[:, :-1]).logits.flatten(0, 1)
        token_losses = torch.nn.functional.cross_entropy(logits, targets.ravel(), reduction="none")
        losses[indices] = token_losses.view(len(indices), -1).sum(1)
    return (losses.reshape(2, -1).argmin(0) == frame.labels).mean()
