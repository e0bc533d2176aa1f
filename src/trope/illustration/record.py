"""The result of illustrating a metaphor, and its PNG file format."""

import io
import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pydantic
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from trope import files
from trope.config import Drawing
from trope.data.images import encode_data_url, open_image
from trope.errors import TropeError
from trope.reading.record import Reading
from trope.records import as_dict

FORMAT_VERSION = 2
PNG_TEXT_KEY = "trope"
UNSTEERED_NOTE = "Drawn unsteered, because"
"""The start of the note for an image whose binding was requested but impossible."""


@dataclass(frozen=True)
class AttentionTrace:
    """The loss and the paired words' attention at each step of one generation.

    Attributes:
        words: each pair's object and then its attribute.
        losses: the binding loss at each step.
        maps: a NumPy array of shape (step, word, height, width).
    """

    words: list[str]
    losses: list[float]
    maps: Any


@dataclass(frozen=True, kw_only=True)
class Illustration(Reading):
    """A generated image, with its `Reading` and the settings that took effect.

    Attributes:
        picture: the pixels.
        image: the path of the saved PNG file, or None.
        prompt: the text that the image model received.
        negative_prompt: the excluded vehicles, if the model used a negative prompt.
        pairs: the (object, attribute) pairs of the prompt.
        binding: whether the pairs were bound. If that was requested but impossible, `notes` has
            the reason.
        model: the image model.
        family: the model's family, such as "SDXL", or None for an image service.
        preset: the preset that took effect, or None if the model ran with its own settings.
        scheduler: the class of the diffusers scheduler.
        steps: the number of denoising steps.
        size: (width, height) in pixels.
        seed: the seed of the initial noise, or None for an image service.
        guidance: the guidance scale.
        style: the suffix of the prompt.
        keep_vehicle: whether the vehicle was kept out of the negative prompt on request.
        loras: the LoRAs that trope fused into the model.
        precision: the image model's floating-point type.
        device: the device that the image model ran on.
        parser: the spaCy pipeline that found `pairs`, or None if none was used.
        score: the image's score, if it was judged. Higher is better.
        reasons: the judge's findings, as sentences.
        judge: the vision model that judged the image, or None for the local judge.
        passed: whether the image passed all of the vision model's questions, if one was asked.
        notes: messages about anything that differed from the request.
        attention: the attention maps, if `record_attention` was set. They are not saved.
    """

    __pydantic_config__ = pydantic.ConfigDict(arbitrary_types_allowed=True)

    picture: Image.Image = field(repr=False, compare=False)
    image: str | None = None
    prompt: str
    negative_prompt: str = ""
    pairs: tuple[tuple[str, str], ...] = ()
    binding: bool = False
    model: str
    family: str | None = None
    preset: str | None = None
    scheduler: str | None = None
    steps: int | None = None
    size: tuple[int, int]
    seed: int | None = None
    guidance: float | None = None
    style: str | None = None
    keep_vehicle: bool = False
    loras: tuple[str, ...] = ()
    precision: str | None = None
    device: str | None = None
    parser: str | None = None
    score: float | None = None
    reasons: tuple[str, ...] = ()
    judge: str | None = None
    passed: bool | None = None
    notes: tuple[str, ...] = ()
    attention: AttentionTrace | None = field(default=None, repr=False, compare=False)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> "Illustration":
        """Write a PNG file that contains this record.

        Args:
            path: a file name that ends in .png.
            overwrite: whether to replace an existing file.

        Returns:
            This record, with `image` set to `path`.

        Raises:
            TropeError: `path` has another suffix, exists, or cannot be written.
        """
        require_png_output(Path(path), overwrite)
        with files.atomic_write(Path(path), overwrite) as temporary_path:
            temporary_path.write_bytes(self.encode_png())
        return replace(self, image=str(path))

    def encode_png(self) -> bytes:
        """Return the image as a PNG file, with this record as JSON in a text chunk."""
        # Images are shared, so the metadata must not reveal the user's directories.
        metadata = as_dict(replace(self, image=None, alternatives=()))
        metadata["model"] = remove_directories(self.model)
        metadata["reader"] = self.reader and remove_directories(self.reader)
        metadata["judge"] = self.judge and remove_directories(self.judge)
        metadata["loras"] = [remove_directories(lora) for lora in self.loras]
        metadata["format_version"] = FORMAT_VERSION
        png_info = PngInfo()
        png_info.add_itxt(PNG_TEXT_KEY, json.dumps(metadata, ensure_ascii=False))
        buffer = io.BytesIO()
        self.picture.save(buffer, "PNG", pnginfo=png_info)
        return buffer.getvalue()

    def _repr_html_(self) -> str:
        return f'<img alt="" src="{encode_data_url(self.picture, 768)}">{super()._repr_html_()}'

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Illustration":
        """Read a PNG file that `save` wrote.

        Args:
            path: the file.

        Returns:
            The stored record. Its model names have no directories, and it has no `alternatives`.

        Raises:
            TropeError: the file has no valid record, or has a newer format.
        """
        image = open_image(path)
        try:
            metadata = json.loads(image.info[PNG_TEXT_KEY])
            if metadata["format_version"] > FORMAT_VERSION:
                raise TropeError(f"{path} was saved by a later trope. Upgrade to open it.")
            if metadata["format_version"] == 1:
                metadata = _migrate_version_1(metadata)
            metadata |= {"picture": image, "image": str(path), "attention": None}
            return pydantic.TypeAdapter(cls).validate_python(metadata)
        except (KeyError, ValueError, TypeError):
            raise TropeError(f"{path} contains no reading. Give a PNG that trope saved.") from None


def restore_settings(illustration: Illustration, defaults: Drawing) -> Drawing:
    """Return `defaults`, with the settings that reproduce `illustration` from the same model."""
    is_service = illustration.seed is None
    return replace(
        defaults,
        preset=illustration.preset or "balanced",  # it leaves such a model its own settings
        steps=illustration.steps,
        size=defaults.size if is_service else illustration.size,
        guidance=illustration.guidance,
        binding=illustration.binding,
        pairs=None if illustration.parser else illustration.pairs or defaults.pairs,
        style=illustration.style,
        keep_vehicle=illustration.keep_vehicle,
    )


def _migrate_version_1(metadata: dict[str, Any]) -> dict[str, Any]:
    """Infer `keep_vehicle`, which shows only where the preset has a negative prompt."""
    has_negative_prompt = metadata["preset"] in ("paper", "balanced")
    is_unused = bool(metadata["excluded"]) and not metadata["negative_prompt"]
    return metadata | {"keep_vehicle": has_negative_prompt and is_unused}


def require_png_output(path: Path, overwrite: bool) -> None:
    """Raise `TropeError` unless a PNG file can be written at `path`."""
    if path.suffix.lower() != ".png":
        raise TropeError(f"{path} must end in .png, the format that stores the reading.")
    files.require_output_available(path, overwrite)


def remove_directories(model: str) -> str:
    """Return the last component of an absolute path, and any other model name unchanged."""
    return Path(model).name if Path(model).is_absolute() else model
