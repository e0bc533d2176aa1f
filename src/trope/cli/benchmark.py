"""`trope benchmark`."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

import trope
from trope.cli import arguments as shared
from trope.cli.corpus import format_agreement_fields
from trope.cli.multimm import multimm
from trope.cli.output import format_block, print_records, show_progress
from trope.config import Chat, Drawing
from trope.data.table_file import apply_table_options
from trope.models.spec import SIGLIP

app = typer.Typer(help="Rerun a paper's experiments.", no_args_is_help=True, rich_markup_mode=None)
Names = list[str] | None
ResultsDirectory = Annotated[
    str | None, Option("--output", "-o", help="A new directory for the results.")
]
app.command("multimm")(multimm)


@app.command("figqa")
def run_figqa(
    directory: Annotated[str, Argument(metavar="DIRECTORY", help="Fig-QA's dev and train tables.")],
    output: ResultsDirectory = None,
    model: Annotated[Names, Option(help="A causal model. GPT-2, if none is given.")] = None,
    tune: Annotated[Names, Option(help="Also tune each model on this set: S, L or XL.")] = None,
    chat: Annotated[Names, Option(help="A chat model to prompt few-shot.")] = None,
    chat_url: shared.ReaderUrl = None,
    shots: Annotated[int, Option(help="The number of few-shot examples.")] = 6,
    seed: shared.Seed = 0,
    timeout: shared.Timeout = 120,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    encoding: shared.Encoding = None,
    sheet_name: shared.SheetName = None,
    as_json: shared.Json = False,
) -> None:
    """Table 1 and Figure 5 of GOME: which of two sentences does a metaphor mean?

    Options that name a model or a set may be repeated.
    """
    with show_progress():
        results = trope.figqa(
            apply_table_options([directory], encoding, sheet_name)[0],
            output,
            models=model or (),
            tune=tune or (),
            chats=[Chat(name, chat_url, device, precision, timeout) for name in chat or ()],
            shots=shots,
            seed=seed,
            device=device,
            precision=precision,
        )
    print_records([results], as_json, lambda _: results.as_markdown().rstrip())


@app.command("retrieval")
def run_retrieval(
    tables: Annotated[
        list[str], Argument(metavar="TABLE...", help="Metaphors; with image and system, if drawn.")
    ],
    output: ResultsDirectory = None,
    system: Annotated[
        Names, Option(help="raw, objects, trope, vipe or a scene model. May be repeated.")
    ] = None,
    scorer: Annotated[str, Option(help="An image-text model, such as BLIP or SigLIP.")] = SIGLIP,
    fine_tune: Annotated[bool, Option("--fine-tune", help="Also tune it on 80/10/10.")] = False,
    epochs: shared.Epochs = None,
    draw: Annotated[bool, Option(help="Or only count the scenes that show the vehicle.")] = True,
    preset: shared.Preset = "balanced",
    model: shared.ImageModel = None,
    steps: shared.Steps = None,
    parser: shared.Parser = None,
    reader: shared.Reader = None,
    reader_url: shared.ReaderUrl = None,
    seed: shared.Seed = 0,
    timeout: shared.Timeout = 120,
    device: shared.Device = "auto",
    encoding: shared.Encoding = None,
    sheet_name: shared.SheetName = None,
    as_json: shared.Json = False,
) -> None:
    """Table 2 of GOME: can an image be retrieved by its metaphor, scene or grounding?"""
    with show_progress():
        results = trope.retrieval(
            apply_table_options(tables, encoding, sheet_name),
            output,
            systems=system or (),
            scorer=scorer,
            fine_tune=fine_tune,
            epochs=epochs,
            draw=draw,
            drawing=Drawing(preset, model, steps=steps, device=device, parser=parser),
            reader=Chat(reader, reader_url, device, timeout=timeout),
            seed=seed,
            device=device,
        )
    print_records([results], as_json, lambda _: results.as_markdown().rstrip())


@app.command("study")
def run_study(
    ballots: Annotated[
        list[str],
        Argument(metavar="BALLOTS...", help="Rows of item, annotator, literal, underlying."),
    ],
    encoding: shared.Encoding = None,
    sheet_name: shared.SheetName = None,
    as_json: shared.Json = False,
) -> None:
    """GOME's human evaluation: whose images show the literal and the underlying meaning best?"""
    preferences = trope.study(apply_table_options(ballots, encoding, sheet_name))
    print_records(preferences, as_json, _format_preference)


def _format_preference(row: dict[str, Any]) -> str:
    share_format = "{value:.1%} ({interval[0]:.1%} to {interval[1]:.1%})"
    shares = {system: share_format.format_map(share) for system, share in row["shares"].items()}
    title = f"The {row['question']} meaning, {row['ballots']:,} ballots"
    return format_block(title, shares | format_agreement_fields(row["agreement"]))
