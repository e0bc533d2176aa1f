"""The detection methods."""

from importlib import import_module

from trope.detection.heads.base import Head

# Imported on first use, since SEMD needs torch.
HEAD_CLASSES = {"kernel": "KernelHead", "semd": "SemdHead"}


def get_head_class(method: str) -> type[Head]:
    """Return the head of `DetectorConfig.method`."""
    return getattr(import_module(f"{__name__}.{method}"), HEAD_CLASSES[method])
