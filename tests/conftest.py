import json
import random
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from PIL import Image, ImageDraw

from tests.support import replicas, tiny
from tests.support.hub import serve_mock_hub
from tests.support.parses import create_recorded_parser
from tests.support.requirements import require_model
from tests.support.server import ScriptedServer
from tests.support.tables import write_table
from trope.models.spec import MINILM, SIGLIP

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

CREDENTIAL_VARIABLES = (
    "TROPE_API_KEY",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "OPENAI_CUSTOM_HEADERS",
    "OPENAI_ORG_ID",
    "OPENAI_PROJECT_ID",
)


@pytest.fixture(scope="session", autouse=True)
def isolate_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TROPE_CACHE", str(tmp_path_factory.mktemp("cache")))
        for name in CREDENTIAL_VARIABLES:
            patch.delenv(name, raising=False)
        yield


@dataclass
class CommandResult:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def command(capfd, monkeypatch):
    """Run `trope` in this process, where the models are already loaded."""
    from trope.cli import main

    def run_main(*arguments):
        capfd.readouterr()
        monkeypatch.setattr("sys.argv", ["trope", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CommandResult(exit_info.value.code, *capfd.readouterr())

    return run_main


@pytest.fixture
def server():
    with ScriptedServer() as scripted_server:
        yield scripted_server


@pytest.fixture
def mock_hub(tmp_path, monkeypatch):
    with serve_mock_hub(tmp_path / "hub-cache", monkeypatch) as hub:
        yield hub


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """Return the directory of the pipeline with a name in `tiny` or in `replicas`."""

    @cache
    def save_pipeline(name):
        directory = tmp_path_factory.mktemp(name)
        torch.manual_seed(0)
        (tiny.PIPELINES | replicas.PIPELINES)[name]().save_pretrained(directory)
        return str(directory)

    return save_pipeline


@pytest.fixture(scope="session")
def get_tiny_model(tmp_path_factory):
    """Return the directory of a tiny "gpt2", "siglip" or "blip"."""

    @cache
    def save_model(name):
        directory = tmp_path_factory.mktemp(name)
        torch.manual_seed(0)
        getattr(tiny, f"save_{name}")(directory)
        return str(directory)

    return save_model


@pytest.fixture(scope="session")
def parser(tmp_path_factory):
    directory = tmp_path_factory.mktemp("parser")
    create_recorded_parser().to_disk(directory)
    return str(directory)


@pytest.fixture(scope="session")
def real_encoders():
    return require_model(SIGLIP), require_model(MINILM)


@pytest.fixture(scope="session")
def ads(real_encoders):
    return Path(__file__).parents[1] / "examples" / "ads"


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    """A real text encoder, and a tiny image encoder of the same width."""
    directory = tmp_path_factory.mktemp("vit")
    torch.manual_seed(0)
    tiny.save_vit(directory, width=384)
    return {"image_encoder": str(directory), "text_encoder": require_model(MINILM)}


@pytest.fixture(scope="session")
def labeled_table(tmp_path_factory):
    """An easy rule: metaphors are red and name an animal, and the text spells out the sentiment."""
    directory, rng = tmp_path_factory.mktemp("labeled"), random.Random(0)
    rows = []
    for number in range(90):
        metaphor, sentiment = number % 2, number % 3 - 1
        animal = rng.choice(["tiger", "whale", "eagle"])
        image = Image.new("RGB", (48, 48), "darkred" if metaphor else "lightblue")
        ImageDraw.Draw(image).text((rng.randrange(30), rng.randrange(30)), str(number))
        image.save(directory / f"{number}.png")
        claim = f"this car is a wild {animal}" if metaphor else "tyres on sale this week"
        text = f"{claim}, {('plain', 'joyful', 'awful')[sentiment]} offer {number}"
        shop = "b" if number < 45 else "a"
        rows.append((f"{number}.png", text, metaphor, sentiment, animal if metaphor else "", shop))
    return write_table(directory / "ads.csv", "image,text,metaphor,sentiment,source,shop", rows)
