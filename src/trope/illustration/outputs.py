"""Illustration of several subjects and seeds, into one file or a directory."""

import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from trope import files
from trope.data.paths import PathInput, is_directory
from trope.errors import TropeError
from trope.illustration.illustrator import validate_seeds
from trope.illustration.options import IllustrationOptions
from trope.illustration.record import Illustration, require_png_output
from trope.illustration.runner import IllustrationRunner, get_figure_path
from trope.illustration.subjects import Subject
from trope.records import Failure


def iter_illustrations(
    subjects: Sequence[Subject],
    seeds: Iterable[int],
    options: IllustrationOptions,
    output: PathInput | None,
    overwrite: bool,
    always_read: bool = True,
) -> Iterator[Illustration | Failure]:
    """Yield the result for each subject with each seed, as soon as it is ready.

    Raises:
        TropeError: before any model is loaded, if a seed, the device or `output` is invalid.
    """
    seed_list = validate_seeds(seeds)
    output_file = None
    if output is None:
        if options.figure_names:
            raise TropeError("`maps` and `sheet` are saved beside the image. Give `output`.")
    elif _is_output_directory(output):
        files.require_output_available(Path(output, f"{uuid.uuid4().hex}.png"))
    else:
        output_file = Path(output)
        _require_output_file(output_file, len(subjects) * len(seed_list), options, overwrite)

    runner = IllustrationRunner(options, None if output_file else output, always_read)
    _ = runner.illustrator  # checks the device
    for subject in subjects:
        for seed in seed_list:
            if output_file:
                yield runner.illustrate_to_file(subject, seed, output_file, overwrite)
            else:
                yield runner.illustrate(subject, seed)


def _is_output_directory(output: PathInput) -> bool:
    has_trailing_separator = os.fspath(output).endswith(("/", os.sep))
    return has_trailing_separator or is_directory(output) or not Path(output).suffix


def _require_output_file(
    path: Path, image_count: int, options: IllustrationOptions, overwrite: bool
) -> None:
    if image_count > 1:
        raise TropeError(
            f"{path} is one file, but there are {image_count} images. Give a directory."
        )
    require_png_output(path, overwrite)
    for name in options.figure_names:
        require_png_output(get_figure_path(path, name), overwrite)
