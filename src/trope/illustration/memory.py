"""How many images are generated at once, and the error when memory runs out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from trope.errors import TropeError

MAX_BATCH_PIXELS = {"cuda": 8 * 512**2}
DEFAULT_MAX_BATCH_PIXELS = 4 * 512**2
"""For a device that shares the system's memory, where exhaustion may end the process."""
OUT_OF_MEMORY_MESSAGE = re.compile(
    r"(?i)out of memory|can't allocate memory|not enough memory|invalid buffer size|alloc_failed"
)


class OutOfMemoryError(TropeError):
    """The device's memory is too small for the model or for the image."""


def get_max_batch_size(size: tuple[int, int], device_type: str) -> int:
    """Return how many images of (width, height) to denoise in one batch."""
    max_pixel_count = MAX_BATCH_PIXELS.get(device_type, DEFAULT_MAX_BATCH_PIXELS)
    return max(1, max_pixel_count // (size[0] * size[1]))


@contextmanager
def translate_memory_errors(is_steered: bool) -> Iterator[None]:
    """Raise `OutOfMemoryError` for a failed allocation on any device."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, RuntimeError) and not OUT_OF_MEMORY_MESSAGE.search(str(error)):
            raise
        fixes = "`offload=True` or a smaller `size`"
        if is_steered:
            fixes = "`offload=True`, a smaller `size` or `binding=False`"
        # The traceback's frames would keep the tensors allocated.
        error.__traceback__ = None
        raise OutOfMemoryError(f"The image model ran out of memory. Use {fixes}.") from None
