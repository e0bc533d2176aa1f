"""User-facing settings, validated before any model is loaded."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from urllib.parse import urlsplit

from trope.errors import MAX_RANDOM_SEED, TropeError, require_choice, require_range

PRECISIONS = ("auto", "float32", "bfloat16", "float16")
CULTURES = ("en", "zh")
DEFAULT_STORE_PATH = "trope-answers.sqlite"
STABLE_DIFFUSION_1_5 = "stable-diffusion-v1-5/stable-diffusion-v1-5"
FLUX_2_KLEIN = "black-forest-labs/FLUX.2-klein-4B"
MAX_SEED = 2**63 - 1
MIN_IMAGE_SIDE = 16
MAX_IMAGE_SIDE = 2048
MAX_SERVICE_IMAGE_SIDE = 65535
URL_USER_INFO = re.compile(r"(?<=//)([^/?#:]*:)?[^/?#]*(?=@)")
URL_SECRET_PARAMETER = re.compile(r"(?i)([?&][^=&]*(?:key|token|secret|password|sig)[^=&]*=)[^&]*")


@dataclass(frozen=True)
class Chat:
    """Selects a chat model, local or served.

    Attributes:
        model: a hub id or a directory, or the model's name on the server at `url`. None selects
            the default model for the text's language.
        url: the base URL of an OpenAI-compatible server.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps", for a local model.
        precision: "auto", "float32", "bfloat16" or "float16", for a local model.
        timeout: seconds to wait for the server's response.

    Raises:
        TropeError: a value is invalid, or `url` is given without `model`.
    """

    model: str | None = None
    url: str | None = None
    device: str = "auto"
    precision: str = "auto"
    timeout: float = field(default=120, repr=False)  # excluded from a job's fingerprint

    def __post_init__(self) -> None:
        require_choice("precision", self.precision, PRECISIONS)
        _validate_server(self.url, self.model, "Chat")
        require_range("timeout", self.timeout, 0.1, 86400)

    def __repr__(self) -> str:
        return _format_without_credentials(self)


@dataclass(frozen=True)
class Preset:
    """A default image model and its sampling settings.

    Attributes:
        model: the hub id of the default checkpoint.
        steps: the number of denoising steps.
        guidance: the guidance scale.
        guided_fraction: the leading fraction of the steps that use classifier-free guidance.
        steered_fraction: the leading fraction of the steps that apply the binding update.
        scheduler: the diffusers class that replaces the checkpoint's scheduler, if one does.
        step_size: the factor on the binding loss's gradient in the latent update.
    """

    model: str
    steps: int
    guidance: float
    guided_fraction: float
    steered_fraction: float
    scheduler: str | None = None
    step_size: float = 20


PRESETS = {
    "paper": Preset(STABLE_DIFFUSION_1_5, 50, 7.5, 1.0, 0.5),
    "balanced": Preset(STABLE_DIFFUSION_1_5, 20, 7.5, 0.7, 0.2, "DPMSolverMultistepScheduler"),
    "fast": Preset("SimianLuo/LCM_Dreamshaper_v7", 4, 8.0, 0.0, 0.25),
    "quality": Preset(FLUX_2_KLEIN, 4, 1.0, 0.0, 0.0),
}


@dataclass(frozen=True)
class Drawing:
    """Selects an image model and its generation settings.

    A field that is None takes its value from the preset or from the model.

    Attributes:
        preset: "paper", "balanced", "fast" or "quality".
        model: a checkpoint's hub id, directory or safetensors file, or its name at `url`.
        url: the base URL of an OpenAI-compatible image service, which replaces the local model.
        steps: the number of denoising steps, from 1 to 500.
        size: (width, height) in pixels. For a local model, multiples of 8 up to 2048.
        guidance: the guidance scale, from 0 to 50.
        binding: whether to steer each attribute to its object.
        pairs: the (object, attribute) pairs to bind, instead of those that the parser finds.
        style: text that is appended to the prompt, such as "ink wash".
        keep_vehicle: whether the vehicle stays out of the negative prompt.
        loras: hub ids or paths of LoRAs to fuse into the model.
        offload: whether idle components are moved from the GPU to the CPU.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "float16".
        parser: the name or directory of the spaCy pipeline that finds the pairs.
        timeout: seconds to wait for the image service's response.

    Raises:
        TropeError: a value is invalid, or `url` is given with `loras` or without `model`.
    """

    preset: str = "balanced"
    model: str | None = None
    url: str | None = None
    steps: int | None = None
    size: tuple[int, int] | None = None
    guidance: float | None = None
    binding: bool = True
    pairs: tuple[tuple[str, str], ...] | None = None
    style: str | None = None
    keep_vehicle: bool = False
    loras: tuple[str, ...] = ()
    offload: bool = False
    device: str = "auto"
    precision: str = "auto"
    parser: str | None = None
    timeout: float = field(default=120, repr=False)  # excluded from fingerprints

    def __post_init__(self) -> None:
        self._normalize_fields()
        require_choice("preset", self.preset, PRESETS)
        require_choice("precision", self.precision, PRECISIONS)
        _validate_server(self.url, self.model, "Drawing")
        require_range("timeout", self.timeout, 0.1, 86400)
        if self.url and self.loras:
            raise TropeError(
                "An image service does not accept LoRAs. Remove `loras` or `Drawing.url`."
            )
        if self.steps is not None:
            require_range("steps", self.steps, 1, 500)
        if self.guidance is not None:
            require_range("guidance", self.guidance, 0, 50)
        if self.size is not None:
            _validate_size(self.size, is_service=bool(self.url))

    def __repr__(self) -> str:
        return _format_without_credentials(self)

    def _normalize_fields(self) -> None:
        """Convert lists to tuples and paths to strings, so that equal settings compare equal."""
        loras = [self.loras] if isinstance(self.loras, str | os.PathLike) else self.loras
        normalized: dict[str, object] = {"loras": tuple(map(os.fspath, loras or ()))}
        if self.model is not None:
            normalized["model"] = os.fspath(self.model)
        if self.parser is not None:
            normalized["parser"] = os.fspath(self.parser)
        if self.size is not None:
            normalized["size"] = tuple(self.size)
        if self.guidance is not None:
            normalized["guidance"] = float(self.guidance)
        if self.pairs is not None:
            normalized["pairs"] = _normalize_pairs(self.pairs)
        for name, value in normalized.items():
            object.__setattr__(self, name, value)

    def resolve_preset(self) -> Preset:
        """Return the preset, with this object's `model`, `steps` and `guidance` applied."""
        preset = PRESETS[self.preset]
        return replace(
            preset,
            model=self.model or preset.model,
            steps=self.steps or preset.steps,
            guidance=preset.guidance if self.guidance is None else self.guidance,
        )


@dataclass(frozen=True)
class TrainingConfig:
    """Fine-tuning hyperparameters. The learning rate rises during warm-up, then decays to zero.

    Attributes:
        epochs: the number of passes over the training examples.
        batch_size: the number of examples in an optimizer step.
        learning_rate: the peak learning rate.
        warmup_steps: the length of the warm-up. None selects a tenth of all steps.
        seed: the seed for shuffling and dropout.
    """

    epochs: int
    batch_size: int
    learning_rate: float
    warmup_steps: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        require_range("epochs", self.epochs, 1, 1000)
        require_range("batch_size", self.batch_size, 1, 4096)
        require_range("learning_rate", self.learning_rate, 1e-8, 1)
        require_range("seed", self.seed, 0, MAX_RANDOM_SEED)

    def with_overrides(
        self,
        *,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        seed: int | None = None,
    ) -> "TrainingConfig":
        """Return a copy in which each argument that is not None replaces its field."""
        return replace(
            self,
            epochs=self.epochs if epochs is None else epochs,
            batch_size=self.batch_size if batch_size is None else batch_size,
            learning_rate=self.learning_rate if learning_rate is None else learning_rate,
            seed=self.seed if seed is None else seed,
        )


def count_leading_steps(fraction: float, step_count: int) -> int:
    """Return `fraction` of `step_count`, rounded down, but at least 1 if `fraction` is not 0."""
    if not fraction:
        return 0
    return max(1, int(fraction * step_count + 1e-6))


def parse_size(text: str) -> tuple[int, int]:
    """Parse "512x768" into (width, height).

    Raises:
        TropeError: `text` is not two integers separated by an x.
    """
    match = re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", text)
    if not match:
        raise TropeError(f"{text!r} is not a size. Give width and height, such as 512x768.")
    return int(match[1]), int(match[2])


def parse_pairs(text: str) -> tuple[tuple[str, str], ...]:
    """Parse "thick snow, empty streets" into (object, attribute) pairs.

    Raises:
        TropeError: a phrase does not have exactly two words.
    """
    pairs = []
    for phrase in re.split("[,;\n，]", text):
        words = phrase.split()
        if not words:
            continue
        if len(words) != 2:
            raise TropeError(
                f"{' '.join(words)!r} is not a pair. Give two words, such as 'thick snow'."
            )
        attribute, noun = words
        pairs.append((noun, attribute))
    return tuple(pairs)


def format_pairs(pairs: Iterable[Sequence[str]]) -> str:
    """Format (object, attribute) pairs as the text that `parse_pairs` accepts."""
    return ", ".join(f"{attribute} {noun}" for noun, attribute in pairs)


def _normalize_pairs(pairs: Iterable[Sequence[str]]) -> tuple[tuple[str, str], ...]:
    normalized = []
    for pair in pairs:
        if isinstance(pair, str) or len(pair) != 2:
            raise TropeError(
                "`pairs` must hold (object, attribute) pairs. Give a list like [('snow', 'thick')]."
            )
        normalized.append((pair[0], pair[1]))
    return tuple(normalized)


def _format_without_credentials(settings: Chat | Drawing) -> str:
    """Return a dataclass's usual `repr`, with any password or key in its `url` masked."""
    values = {item.name: getattr(settings, item.name) for item in fields(settings) if item.repr}
    if settings.url:
        masked_url = URL_USER_INFO.sub(r"\1***", settings.url, count=1)
        values["url"] = URL_SECRET_PARAMETER.sub(r"\1***", masked_url)
    arguments = ", ".join(f"{name}={value!r}" for name, value in values.items())
    return f"{type(settings).__name__}({arguments})"


def _validate_size(size: tuple[int, ...], is_service: bool) -> None:
    valid_sides = range(MIN_IMAGE_SIDE, MAX_IMAGE_SIDE + 1, 8)
    rule = f"multiples of 8 from {MIN_IMAGE_SIDE} to {MAX_IMAGE_SIDE}"
    if is_service:  # each service has its own limits, and reports them
        valid_sides = range(1, MAX_SERVICE_IMAGE_SIDE + 1)
        rule = f"integers from 1 to {MAX_SERVICE_IMAGE_SIDE}"
    if len(size) != 2 or not all(side in valid_sides for side in size):
        raise TropeError(
            f"The size {'x'.join(map(str, size))} is not supported. Give a width and a height that"
            f" are {rule}, such as 512x768."
        )


def _validate_server(url: str | None, model: str | None, class_name: str) -> None:
    if url is None:
        return
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        # The URL is not quoted, since it may contain a credential.
        raise TropeError(
            f"`{class_name}.url` is not a server's URL. Give one like http://localhost:11434/v1."
        )
    if not model:
        raise TropeError(f"A server needs a model name. Give it with `{class_name}.model`.")
