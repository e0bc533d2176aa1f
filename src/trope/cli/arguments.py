"""Arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

Json = Annotated[bool, Option("--json", help="Print JSON Lines: one record for each input.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output file if it exists.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[str, Option(help="auto, float32, bfloat16 or float16.")]
Timeout = Annotated[float, Option(help="Seconds to wait for a server's response.")]
Reader = Annotated[
    str | None, Option(help="A chat model: a hub id, a directory, or its name on --reader-url.")
]
ReaderUrl = Annotated[
    str | None, Option(help="An OpenAI-compatible server. Its key is read from TROPE_API_KEY.")
]
Culture = Annotated[
    str | None, Option(help="A language code such as en, zh or es. By default, the text's.")
]
Composition = Annotated[
    str, Option(help="meaning; or fusion or juxtaposition, which draw the vehicle too.")
]
Find = Annotated[
    int | None, Option(metavar="N", help="Draw a document's N most vivid metaphors as a series.")
]
Characters = Annotated[
    list[str] | None,
    Option(metavar="NAME=TEXT", help='With --find, such as "Mara=a tall woman". May be repeated.'),
]
Grounding = Annotated[str | None, Option(help="The meaning to draw, in English.")]
Scene = Annotated[str | None, Option(help="The scene. With --grounding, no reader is loaded.")]
Tenor = Annotated[str | None, Option(help="What the metaphor is really about.")]
Vehicle = Annotated[list[str] | None, Option(help="The borrowed image. May be repeated.")]
KeepVehicle = Annotated[bool, Option("--keep-vehicle", help="Draw the vehicle too.")]
RawText = Annotated[
    bool, Option("--raw-text", help="Keep case, punctuation and layout, as the paper did.")
]
Texts = Annotated[
    list[str], Argument(metavar="TEXT...", help="Sentences, tables, text files, directories, or -.")
]
OutputTable = Annotated[
    str | None, Option("--output", "-o", help="A .csv, .xlsx, .jsonl, .parquet or .html file.")
]
Encoding = Annotated[str | None, Option(help="The text encoding of the input files, such as big5.")]
SheetName = Annotated[str | None, Option(help="The worksheet to read in a workbook.")]
TextColumn = Annotated[str | None, Option(help="The table's column that holds the text.")]
Ray = Annotated[
    str | None, Option(metavar="[ADDRESS]", help="Run on Ray, locally or on a cluster.")
]
Workers = Annotated[int | None, Option(help="The number of Ray workers.")]
Tables = Annotated[list[str], Argument(metavar="TABLE...", help="Tables, their directory, or -.")]
OutputDirectory = Annotated[
    str, Option("--output", "-o", metavar="DIRECTORY", help="A new directory.")
]
ImageColumn = Annotated[str | None, Option(help="The column that names the image.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Epochs = Annotated[int | None, Option(help="Passes over the training rows.")]
Detector = Annotated[
    str | None, Option(metavar="DIRECTORY", help="A detector that `trope train` saved.")
]
VisionModel = Annotated[str | None, Option(help="A vision chat model's name on --vision-url.")]
VisionUrl = Annotated[str | None, Option(help="An OpenAI-compatible server that accepts images.")]
Preset = Annotated[str, Option(help="paper, balanced, fast or quality.")]
ImageModel = Annotated[
    str | None,
    Option(help="An image model: a hub id, a directory, a .safetensors file, or a service's."),
]
ImageUrl = Annotated[str | None, Option(help="An OpenAI-compatible image service.")]
Steps = Annotated[int | None, Option(help="Denoising steps.")]
Parser = Annotated[str | None, Option(help="A spaCy pipeline's name or directory.")]
Loras = Annotated[list[str] | None, Option(help="A LoRA to add. May be repeated.")]
Offload = Annotated[bool, Option("--offload", help="Keep idle models off the GPU.")]
