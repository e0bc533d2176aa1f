"""Which models a `Reader` loads, and when. A stub replaces the local chat model."""

import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pytest

import trope
from tests.support.tables import write_table
from tests.test_reading import GOOD, TEXT
from trope import TropeError
from trope.models.chat import factory
from trope.reading.api import get_reader
from trope.reading.reader import DEFAULT_MODEL

CHINESE_TEXT = "他是一只恐龙。"
CHINESE_OUTPUT = GOOD | {"tenor": "他", "vehicle": ["恐龙"], "english": ["dinosaur"]}
MIXED_TEXTS = [f"{text} {number}" for number in range(24) for text in (CHINESE_TEXT, TEXT)]


class StubChatModel:
    is_local = False

    def __init__(self, name):
        self.name = name

    def generate(self, prompt, requests):
        return [CHINESE_OUTPUT if "恐龙" in request.text else GOOD for request in requests]


@dataclass
class StubLoader:
    names: list = field(default_factory=list)
    configs: list = field(default_factory=list)
    live_models: weakref.WeakSet = field(default_factory=weakref.WeakSet)
    unavailable_name: str = ""

    def load_model(self, name, config, _parameter):
        if name == self.unavailable_name:
            raise TropeError(f"Cannot load {name}")
        model = StubChatModel(name)
        self.names.append(name)
        self.configs.append(config)
        self.live_models.add(model)
        return model


@pytest.fixture
def loader(monkeypatch):
    stub_loader = StubLoader()
    monkeypatch.setattr(factory, "load_local_model", stub_loader.load_model)
    trope.unload_models()
    yield stub_loader
    trope.unload_models()


@pytest.fixture
def model_directory(tmp_path):
    directory = tmp_path / "model"
    directory.mkdir()
    (directory / "model.safetensors").write_text("first")
    return directory


def test_one_model_reads_every_language(loader):
    readings = trope.explain(MIXED_TEXTS)
    assert [reading.text for reading in readings] == MIXED_TEXTS
    assert [reading.culture for reading in readings] == ["zh", "en"] * 24
    assert {reading.reader for reading in readings} == {DEFAULT_MODEL}
    assert loader.names == [DEFAULT_MODEL]


def test_mixed_job_loads_the_model_once(loader, tmp_path, monkeypatch):
    monkeypatch.setattr("trope.models.hub.get_revision", lambda *_: "revision")
    table = write_table(tmp_path / "mixed.csv", "text", [(text,) for text in MIXED_TEXTS])
    summary = trope.batch("explain", [table], tmp_path / "readings.jsonl")
    assert (summary.rows, summary.failed) == (48, 0)
    assert loader.names == [DEFAULT_MODEL]


def test_unavailable_model_fails_each_text_with_the_cause(loader):
    loader.unavailable_name = DEFAULT_MODEL
    errors = [failure.error for failure in trope.explain([CHINESE_TEXT, TEXT])]
    assert errors == [f"Cannot load {DEFAULT_MODEL}"] * 2


def test_loads_on_first_use_and_once_across_threads(loader):
    reader = trope.Reader.from_pretrained("name")
    assert not loader.names
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(reader.read, [TEXT, CHINESE_TEXT] * 4))
    assert loader.names == ["name"]


def test_unload_models_frees_only_the_cached_readers(loader):
    own_reader = trope.Reader.from_pretrained("own").load()
    trope.explain(TEXT, reader="cached")
    trope.unload_models()
    assert trope.explain(TEXT, reader=own_reader).reader == "own"
    assert [model.name for model in loader.live_models] == ["own"]
    assert loader.names == ["own", "cached"]


@pytest.mark.parametrize("reader", ["name", trope.Chat("name")])
def test_device_and_precision_reach_the_model(loader, reader):
    trope.explain(TEXT, reader=reader, device="cpu", precision="bfloat16")
    assert loader.configs == [trope.Chat("name", None, "cpu", "bfloat16")]


def test_command_flags_reach_the_model(loader, command, model_directory):
    command("explain", TEXT, "--reader", model_directory, "--device=cpu", "--precision=float16")
    assert loader.configs == [trope.Chat(str(model_directory), None, "cpu", "float16")]


def test_conflicting_precision_raises(loader):
    reader = trope.Reader.from_pretrained(precision="float32")
    with pytest.raises(TropeError, match="`precision` is 'float16', but `reader`"):
        trope.explain(TEXT, reader=reader, precision="float16")


def test_fingerprint_describes_the_loaded_weights(loader, model_directory):
    old_reader = get_reader(model_directory)
    old_fingerprint = old_reader.get_fingerprint(TEXT)
    unloaded_reader = trope.Reader.from_pretrained(model_directory)
    assert unloaded_reader.get_fingerprint(TEXT) == old_fingerprint
    assert get_reader(model_directory) is old_reader.load()

    (model_directory / "model.safetensors").write_text("replaced")
    assert old_reader.get_fingerprint(TEXT) == old_fingerprint
    new_fingerprint = get_reader(model_directory).load().get_fingerprint(TEXT)
    assert unloaded_reader.get_fingerprint(TEXT) == new_fingerprint != old_fingerprint


def test_fingerprint_depends_on_precision_and_not_on_the_text(model_directory):
    def compute_fingerprint(text, **options):
        return trope.Reader.from_pretrained(model_directory, **options).get_fingerprint(text)

    fingerprint = compute_fingerprint(TEXT)
    assert compute_fingerprint("Time is a thief", timeout=5) == fingerprint
    assert compute_fingerprint(CHINESE_TEXT) == fingerprint
    assert compute_fingerprint(TEXT, precision="float32") != fingerprint


def test_reader_is_sent_to_a_worker_without_its_model(loader):
    reader = trope.Reader.from_pretrained("name", device="cpu").load()
    pickle.loads(pickle.dumps(reader)).load()
    assert loader.configs == [reader.config] * 2
