"""The one process-wide cache of the objects that own models."""

import gc
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")
MAX_INSTANCES_PER_TYPE = 2

_instances: dict[type, OrderedDict[Hashable, Any]] = {}
_lock = threading.RLock()


def get_or_create(
    owner_type: type[T],
    key: Hashable,
    create: Callable[[], T],
    max_instances: int = MAX_INSTANCES_PER_TYPE,
    is_stale: Callable[[T], bool] = lambda _: False,
) -> T:
    """Return the cached instance for `key`, creating it on first use.

    Args:
        owner_type: the class of the instance. Each class has its own least-recently-used list.
        key: everything that distinguishes two instances, such as model, device and file state.
        create: builds the instance. It runs under the cache's lock, so it must not download or
            load weights: an owner loads them on first use, under its own lock.
        max_instances: how many instances of `owner_type` stay cached.
        is_stale: whether a cached instance must be replaced, for a reason that `key` cannot hold.
    """
    with _lock:
        instances = _instances.setdefault(owner_type, OrderedDict())
        if key not in instances or is_stale(instances[key]):
            instances[key] = create()
        instances.move_to_end(key)
        while len(instances) > max_instances:
            instances.popitem(last=False)
        return instances[key]


def unload_models() -> None:
    """Free the models that `explain`, `illustrate`, `detect` and the other functions loaded.

    A `Reader`, `Illustrator` or `Detector` that the caller holds keeps its weights.
    """
    with _lock:
        _instances.clear()
    gc.collect()
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        torch.cuda.empty_cache()
