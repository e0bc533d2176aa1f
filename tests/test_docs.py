"""The manual's examples, run in order, with tiny or scripted models in place of the large ones."""

import inspect
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
import typer

import trope
from scripts import build_api_reference
from tests.support.server import create_chat_reply
from tests.support.tables import read_rows, write_lines, write_table
from tests.test_reading import GOOD
from trope import cli, config
from trope.illustration import parser as parsers
from trope.models import hub
from trope.models.chat import factory, remote
from trope.models.spec import GPT2

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED_PAGES = sorted((ROOT / "tests/fixtures/v0_2_0/manual").glob("*.md"))
# Only their options are checked: they need a data set, a cluster or a service, or never end.
PARSE_ONLY_PATTERN = re.compile(
    r"DATA|MultiMM/|--ray|--image-url|trope serve|trope export|benchmark multimm"
)
VEHICLES_BY_TENOR = {"snow": "blanket", "Time": "thief", "Love": "wind", "他": "恐龙"}


def iter_examples(page):
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python":
            yield code, None
            continue
        for line in code.replace("\\\n", "").splitlines():
            if match := re.search(r"(?:^|\.venv/bin/|\| )(trope .*)", line):
                yield line, shlex.split(match[1], comments=True)[1:]


def create_valid_reply(request):
    """Return a valid reply to any of the product's forms."""
    question = str(request["messages"][-1]["content"])
    tenor = next(
        (tenor for tenor, vehicle in VEHICLES_BY_TENOR.items() if vehicle in question), "snow"
    )
    quality = next(word for word in ("brief", "cold", "wild") if word not in question)
    reading = {
        "tenor": tenor,
        "vehicle": [VEHICLES_BY_TENOR[tenor]],
        "grounding": f"It is {quality}.",
    }
    others = {"english": ["dinosaur"], "objects": "streets", "drawable": True}
    properties = request["response_format"]["json_schema"]["schema"]["properties"]
    others["answer"] = properties.get("answer", {}).get("enum", ["A"])[0]
    vision = {"description": "The planet is shown as ice cream.", "translation": ""}
    return create_chat_reply(GOOD | reading | others | vision)


@pytest.fixture
def example_directory(
    tmp_path, monkeypatch, ads, labeled_table, checkpoint, get_tiny_model, parser, server
):
    """Create the files that the manual names, and replace the large models."""
    monkeypatch.chdir(tmp_path)
    for directory in ("examples/ads", "archive", "ads"):
        shutil.copytree(ads, directory)
    shutil.copy(ads / "planet.png", "poster.jpg")
    rows = [(r["text"], r["metaphor"], r["source"], r["shop"]) for r in read_rows(labeled_table)]
    for name in ("labelled", "new"):
        write_table(Path(f"{name}.csv"), "text,metaphor,source,country", rows)
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["A2"] = "File name", "poster.jpg"
    workbook.save("colleague.xlsx")
    Path("poems.txt").write_text("Time is a thief\nLove is a gust of wind\n")
    Path("story.md").write_text("Time is a thief. Mara knew that time is a thief.\n")
    votes = [(item, who, "a", "ab"[item % 2]) for item in range(4) for who in "xy"]
    for name in ("ratings", "ballots"):
        write_table(Path(f"{name}.csv"), "item,annotator,literal,underlying", votes)
    image_rows = [(path.stem, "one", path) for path in Path("ads").iterdir()]
    write_table(Path("pictures.csv"), "metaphor,system,image", image_rows)
    reading = {"tenor": "Time", "vehicle": ["thief"], "grounding": "It goes.", "scene": "A clock."}
    lines = [reading | {"text": f"Time is a thief, day {day}"} for day in range(10)]
    write_lines(Path("readings.jsonl"), lines)
    Path("figqa").mkdir()
    for name in ("dev", "train"):
        questions = [(f"It is a stone {n}", "It is hard", "It is soft", n % 2) for n in range(8)]
        write_table(Path(f"figqa/{name}.csv"), "startphrase,ending1,ending2,labels", questions)

    server.script = [create_valid_reply]
    scripted_model = remote.RemoteChatModel(server.url, "scripted", 60)
    monkeypatch.setattr(factory, "load_local_model", lambda *_: scripted_model)
    monkeypatch.setattr(factory, "create_remote_model", lambda *_: scripted_model)
    monkeypatch.setattr(parsers, "PARSERS", ())
    monkeypatch.setattr(parsers, "_download_default_pipeline", lambda: parser)
    monkeypatch.setattr(hub, "get_revision", lambda model, *_: model)
    load_pretrained, tiny_gpt2 = hub.load_pretrained, get_tiny_model("gpt2")

    def load_with_tiny_gpt2(loader, model, *arguments, **options):
        return load_pretrained(loader, tiny_gpt2 if model == GPT2 else model, *arguments, **options)

    monkeypatch.setattr(hub, "load_pretrained", load_with_tiny_gpt2)
    for name, preset in config.PRESETS.items():
        monkeypatch.setitem(config.PRESETS, name, replace(preset, model=checkpoint("sd1"), steps=1))
    trope.unload_models()
    yield
    trope.unload_models()


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES + RELEASED_PAGES if any(iter_examples(page))],
    ids=lambda page: f"{page.parent.name}/{page.name}",
)
def test_examples_run(page, example_directory, command):
    for code, arguments in iter_examples(page):
        if arguments is None:
            exec(code, {})
        elif (
            PARSE_ONLY_PATTERN.search(code)
            or "-" in arguments
            or "--install-completion" in arguments
        ):
            parse_arguments(cli._insert_default_ray_address(arguments))
        else:
            result = command(*arguments)
            assert result.status == 0, (code, result.err)


def parse_arguments(arguments):
    command = typer.main.get_command(cli.app)
    while arguments and arguments[0] in getattr(command, "commands", ()):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    command.make_parser(typer.Context(command)).parse_args(arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_api_reference_is_up_to_date():
    assert build_api_reference.OUTPUT.read_text("utf-8") == build_api_reference.build_reference()


@pytest.mark.parametrize("name", trope.__all__)
def test_every_public_callable_documents_its_parameters_and_takes_no_untyped_options(name):
    value = getattr(trope, name)
    members = build_api_reference.iter_public_members(value) if inspect.isclass(value) else ()
    for member in (value, *(member for _, member in members)):
        assert member.__doc__, member
        if inspect.isroutine(member):
            for parameter in inspect.signature(member).parameters.values():
                assert parameter.kind != parameter.VAR_KEYWORD
                assert parameter.name == "self" or parameter.name in member.__doc__, member
