"""Detection as a short script on the same weights, for `benchmarks.detection_speed`.

It imports only what it needs, and uses the libraries' defaults. The loaders are cached, so that a
second call is warm.
"""

from functools import cache

from benchmarks.wide.settings import MINILM, SIGLIP

BATCH_SIZE = 32


@cache
def _load_pretrained(class_name, model, **options):
    import torch
    import transformers

    torch.set_grad_enabled(False)
    model_class = getattr(transformers, class_name)
    return model_class.from_pretrained(model, local_files_only=True, **options)


@cache
def _load_ocr_engine():
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "critical"})


def _embed_texts(texts):
    import torch

    model = _load_pretrained("AutoModel", MINILM, num_hidden_layers=8)
    tokenizer = _load_pretrained("AutoTokenizer", MINILM)
    embeddings = []
    for start in range(0, len(texts), BATCH_SIZE):
        batch = texts[start : start + BATCH_SIZE]
        tokens = tokenizer(batch, padding=True, truncation=True, max_length=64, return_tensors="pt")
        mask = tokens.attention_mask[..., None]
        embeddings.append((model(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1))
    return torch.cat(embeddings).numpy()


def _preprocess_images(paths):
    from PIL import Image

    images = [Image.open(path).convert("RGB") for path in paths]
    return _load_pretrained("AutoImageProcessor", SIGLIP)(images, return_tensors="pt")


def run_detect(input_directory, output):
    for path in sorted(input_directory.iterdir()):
        _embed_texts([" ".join(_load_ocr_engine()(path).txts or ())])
        _load_pretrained("AutoModel", SIGLIP).vision_model(**_preprocess_images([path]))
