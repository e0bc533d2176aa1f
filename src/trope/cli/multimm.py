"""`trope benchmark multimm`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import trope
from trope.cli import arguments as shared
from trope.cli.output import print_records, show_progress
from trope.config import Chat
from trope.data.table_file import apply_table_options

Models = list[str] | None


def multimm(
    source: Annotated[str, Argument(metavar="DIRECTORY", help="MultiMM's release, or any table.")],
    output: shared.OutputDirectory = "multimm-results",
    folds: Annotated[
        int | None, Option(metavar="K", help="Cross-validate. The authors recommend 10.")
    ] = None,
    fine_tune: Annotated[
        bool, Option("--fine-tune", help="Add rows whose encoders are trained too.")
    ] = False,
    seeds: Annotated[int, Option(help="How many seeds to train on.")] = 3,
    table: Annotated[list[int] | None, Option(help="Only this table: 2, 3 or 4.")] = None,
    text_encoder: Annotated[Models, Option(help="A text baseline, by hub id.")] = None,
    image_encoder: Annotated[Models, Option(help="An image baseline, by hub id.")] = None,
    pair: Annotated[Models, Option(metavar="TEXT+IMAGE", help="A baseline with both.")] = None,
    chat: Annotated[Models, Option(help="A chat model to ask zero-shot.")] = None,
    vision_chat: Annotated[Models, Option(help="One on --chat-url that accepts images.")] = None,
    translator: Annotated[
        Models, Option(help="A chat model; or two translation models, EN to CN then CN to EN.")
    ] = None,
    translated_column: Annotated[str | None, Option(help="Holds each text's translation.")] = None,
    chat_url: shared.ReaderUrl = None,
    raw_text: shared.RawText = False,
    encoding: shared.Encoding = None,
    sheet_name: shared.SheetName = None,
    timeout: shared.Timeout = 120,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    as_json: shared.Json = False,
) -> None:
    """Tables 2 to 4 of MultiMM and an error analysis, as Markdown and JSON.

    Options that name a model may be repeated. Naming any baseline replaces the paper's.
    """

    def create_chats(names: Models) -> list[Chat]:
        return [Chat(name, chat_url, device, precision, timeout) for name in names or ()]

    with show_progress():
        results = trope.multimm(
            apply_table_options([source], encoding, sheet_name),
            output,
            folds=folds,
            fine_tune=fine_tune,
            seeds=seeds,
            tables=table or (2, 3, 4),
            text_encoders=text_encoder,
            image_encoders=image_encoder,
            pairs=pair,
            chats=create_chats(chat),
            vision_chats=create_chats(vision_chat),
            translators=create_chats(translator),
            translated_column=translated_column,
            raw_text=raw_text,
            device=device,
            precision=precision,
        )
    run_count = sum(cell.ours is not None for cell in results.cells)
    summary = f"Ran {run_count} of {len(results.cells)} cells. See {Path(output, 'results.md')}."
    print_records([results], as_json, lambda _: summary)
