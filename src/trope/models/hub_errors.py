"""The one-line error for a model that cannot be loaded."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from trope.errors import ModelError


@contextmanager
def translate_errors(model: str, parameter: str) -> Iterator[None]:
    """Raise `ModelError` for any failure, naming `model`, the cause and `parameter`."""
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        causes = _list_causes(error)
        if _is_damaged(causes):
            fix = f"Delete it with `hf cache rm model/{model}`, and it is downloaded again."
            if Path(model).exists():
                fix = "Copy or download it again."
            raise ModelError(
                f"Cannot load the model {model}: a file of it is truncated or damaged. {fix}"
            ) from error
        fix = f"Choose another hub id or a directory with `{parameter}`." if parameter else ""
        raise ModelError(
            f"Cannot load the model {model}: {_describe_failure(model, causes)}. {fix}"
        ) from error


def _list_causes(error: BaseException) -> list[BaseException]:
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    return causes


def _is_damaged(causes: list[BaseException]) -> bool:
    # The tokenizers library reports a truncated JSON file as a plain Exception.
    return any(
        isinstance(cause, SafetensorError)
        or type(cause) is json.JSONDecodeError
        or "EOF while parsing" in str(cause)
        for cause in causes
    )


def _describe_failure(model: str, causes: list[BaseException]) -> str:
    from huggingface_hub.errors import (
        GatedRepoError,
        HfHubHTTPError,
        HFValidationError,
        RemoteEntryNotFoundError,
        RepositoryNotFoundError,
    )

    for cause in causes:
        if isinstance(cause, GatedRepoError):
            return "it is gated, so accept its terms on huggingface.co and run `hf auth login`"
        if isinstance(cause, RepositoryNotFoundError | HFValidationError):
            return "there is no such directory, and no such public model on the hub"
        if isinstance(cause, RemoteEntryNotFoundError):
            return f"its repository has no {Path(cause.response.url.path).name}"
        if isinstance(cause, HfHubHTTPError) and cause.response.status_code != 404:
            return f"the hub refused it (HTTP {cause.response.status_code})"
    type_names = " ".join(type(cause).__name__ for cause in causes)
    if not Path(model).exists() and re.search("Offline|Connect|Timeout", type_names):
        return "it is not on disk and the hub cannot be reached"
    message = str(causes[0]).strip() or type(causes[0]).__name__
    return message.splitlines()[0].rstrip(".")[:300]
