"""`trope.batch`."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from trope import files
from trope.config import Chat
from trope.data.images import ImageInput
from trope.data.paths import PathInput, is_directory
from trope.data.rows import Row
from trope.data.tables import TableSources, list_input_files, list_sources
from trope.errors import TropeError
from trope.jobs.cluster import RayExecutor
from trope.jobs.commands import plan_job
from trope.jobs.output import get_journal_directory
from trope.jobs.report import plan_report
from trope.jobs.runner import run_job
from trope.jobs.summary import Summary
from trope.reading.api import ReaderInput

if TYPE_CHECKING:
    from trope.detection.detector import Detector

Command = Literal["detect", "explain", "illustrate"]
JOB_PARAMETERS = (
    *("command", "inputs", "output", "on_row", "overwrite"),
    *("title", "by", "ray", "workers"),
)


def batch(
    command: Command,
    inputs: TableSources | Iterable[ImageInput],
    output: PathInput | None = None,
    *,
    on_row: Callable[[Row], object] | None = None,
    overwrite: bool = False,
    title: str | None = None,
    by: str | None = None,
    ray: str | None = None,
    workers: int | None = None,
    text_column: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    # detect
    image_column: str | None = None,
    text: str | Iterable[str | None] | None = None,
    detector: "PathInput | Detector | None" = None,
    explain: bool | None = None,
    ocr: bool | None = None,
    vision: Chat | None = None,
    # explain and illustrate
    reader: ReaderInput = None,
    culture: str | None = None,
    readings: int | None = None,
    grounding: str | None = None,
    scene: str | None = None,
    tenor: str | None = None,
    vehicle: str | Sequence[str] | None = None,
    keep_vehicle: bool | None = None,
    composition: str | None = None,
    context: str | None = None,
    max_scene_words: int | None = None,
    # illustrate
    seeds: Iterable[int] | None = None,
    candidates: int | None = None,
    judge: Chat | None = None,
    retries: int | None = None,
    maps: bool | None = None,
    sheet: bool | None = None,
    preset: str | None = None,
    model: PathInput | None = None,
    url: str | None = None,
    steps: int | None = None,
    size: tuple[int, int] | None = None,
    guidance: float | None = None,
    binding: bool | None = None,
    pairs: Sequence[tuple[str, str]] | None = None,
    style: str | None = None,
    loras: Sequence[PathInput] | None = None,
    offload: bool | None = None,
    parser: PathInput | None = None,
    timeout: float | None = None,
) -> Summary:
    """Run a command on any amount of input, in constant memory.

    With an `output`, the same call after a crash resumes from the journal beside it. A row that
    fails gets an `error`, and the others continue.

    The parameters from `text_column` on are those of `trope.detect`, `trope.explain` and
    `trope.illustrate`, and None selects that function's default. One that is marked with another
    command must be left None.

    Args:
        command: "detect", "explain" or "illustrate".
        inputs: files, directories, tables, DataFrames, or "-" for standard input. Also images for
            "detect", and sentences for the other commands.
        output: a table or HTML report. For "illustrate", the images go in `NAME-pictures` beside
            it; it may also be the directory for the images, by default the working directory.
        on_row: called with each row in input order, as the dict that the command prints as JSON.
        overwrite: whether to replace an output that was edited or came from another job. An input
            is never replaced.
        title: the title of an HTML report. By default, its file name.
        by: (detect) a column of the input whose values an HTML report compares, or "directory" to
            compare the images' directories. It makes True the default of `explain`, which names
            the sources, if the detector has explanations.
        ray: "local" to use Ray on this machine, or the address of a Ray cluster.
        workers: the number of Ray workers. By default, one for each GPU or for every four cores.
        text_column: the tables' column of texts.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps", for every local model.
        precision: "auto", "float32", "bfloat16" or "float16", for every local model.
        image_column: (detect) the tables' column of images.
        text: (detect) the text of each image in `inputs`, or texts alone if `inputs` is empty.
        detector: (detect) a `Detector`, or a directory that `trope.train` wrote.
        explain: (detect) whether to add the source, the target and the evidence.
        ocr: (detect) whether OCR reads an image that has no text.
        vision: (detect) a served vision model, which adds a description to an explanation.
        reader: (explain, illustrate) a chat model's hub id or directory, a `Chat` or a `Reader`.
        culture: (explain, illustrate) a language code such as "en", whose associations apply.
        readings: (explain, illustrate) the maximum number of groundings.
        grounding: (explain, illustrate) the grounding to use.
        scene: (explain, illustrate) the scene to use. With `grounding`, no reader is loaded.
        tenor: (explain, illustrate) the tenor to use.
        vehicle: (explain, illustrate) the vehicle, or several, to use.
        keep_vehicle: (explain, illustrate) whether the scene shows the vehicle.
        composition: (explain, illustrate) "meaning", "fusion" or "juxtaposition".
        context: (explain) what the reader is told beside a sentence whose row has no context.
        max_scene_words: (explain) the limit of a scene.
        seeds: (illustrate) each sentence gets a row for each of these. By default, only 0.
        candidates: (illustrate) how many images to generate for a row, of which the best is kept.
        judge: (illustrate) a served vision model, which ranks the candidates and gives reasons.
        retries: (illustrate) how many times to rewrite a scene whose image fails the `judge`.
        maps: (illustrate) whether to save the attention maps beside each image.
        sheet: (illustrate) whether to save a comparison sheet beside each image.
        preset: (illustrate) "paper", "quality", "balanced" or "fast".
        model: (illustrate) a checkpoint's hub id or directory, or the model's name at `url`.
        url: (illustrate) an OpenAI-compatible image service.
        steps: (illustrate) the number of denoising steps.
        size: (illustrate) the width and height in pixels.
        guidance: (illustrate) the guidance scale.
        binding: (illustrate) whether to steer each attribute to its object.
        pairs: (illustrate) the (object, attribute) pairs to bind.
        style: (illustrate) text that is appended to the prompt.
        loras: (illustrate) hub ids or paths of LoRAs.
        offload: (illustrate) whether to move idle components from the GPU to the CPU.
        parser: (illustrate) the spaCy pipeline that finds the pairs.
        timeout: (illustrate) the seconds to wait for the image service.

    Returns:
        The numbers of rows, of computed rows, and of failures by cause.

    Raises:
        TropeError: an argument is invalid or does not apply to `command`, an input cannot be
            read, or `output` cannot be written.
    """
    all_arguments = dict(locals())
    command_arguments = {
        name: value
        for name, value in all_arguments.items()
        if name not in JOB_PARAMETERS and value is not None
    }
    if workers is not None and not ray:
        raise TropeError("`workers` is a setting of Ray. Remove it, or set `ray`.")
    executor = RayExecutor(ray, workers) if ray else None
    sources = list_sources(inputs)
    output_path = None if output is None else Path(output)
    report = plan_report(command, output_path, title, by, command_arguments)
    if report and report.compares_sources:
        command_arguments.setdefault("explain", True)
    plan = plan_job(command, sources, output_path, command_arguments)
    if plan.output:
        _require_distinct_from_sources(plan.output, sources)
    entries = report.inspect_entries(plan.entries) if report else plan.entries
    return run_job(plan.task, entries, plan.output, overwrite, executor, on_row, report)


def _require_distinct_from_sources(output: Path, sources: Sequence[Any]) -> None:
    """Refuse an output that is an input, whether it is named or reached through a directory.

    A job reads no table from a directory, so an output that has a journal may be in one.
    """
    has_journal = is_directory(get_journal_directory(output))
    files.require_distinct_from_inputs(
        output, sources if has_journal else list_input_files(sources)
    )
