"""ViPE, the published metaphor-to-scene model that GOME is compared with."""

from trope.models.spec import GPT2

VIPE_MODEL = "fittar/ViPE-S-CTX7"
VIPE_MODEL_PREFIX = "fittar/ViPE"


def get_tokenizer_name(model: str) -> str:
    """Return the model whose tokenizer `model` uses: GPT-2 for ViPE, as in its authors' code."""
    return GPT2 if model.startswith(VIPE_MODEL_PREFIX) else model
