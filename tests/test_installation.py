"""Downloads, offline use, extras, `doctor`, shell completion and notebooks."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from pathlib import Path

import pytest
from huggingface_hub import constants
from PIL import Image

import trope
from tests.support.requirements import SMALL_CHAT, require_model
from trope import errors
from trope.models import causal, hub
from trope.models.spec import MINILM, SIGLIP

# Runs the command, and exits at any attempt to resolve a host or to connect.
OFFLINE_PROGRAM = """
import os, sys
def exit_on_network_access(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        os._exit(99)
sys.addaudithook(exit_on_network_access)
from trope.cli import main
main()
"""


def run_python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )


def test_a_command_that_ran_once_makes_no_network_request(command, ads):
    sentence_arguments = "Time is a thief", "--grounding", "Time passes."
    for arguments in (
        ("detect", ads / "coffee.png"),
        ("rank", *sentence_arguments, "--scene", "A clock.", ads / "coffee.png"),
        ("explain", *sentence_arguments, "--reader", require_model(SMALL_CHAT)),
    ):
        online = command(*arguments)
        offline = run_python("-c", OFFLINE_PROGRAM, *arguments)
        assert (offline.returncode, offline.stdout) == (online.status, online.out), offline.stderr
        assert "Cannot load" not in offline.stderr


@pytest.mark.parametrize("model", [MINILM, SMALL_CHAT])
def test_a_tokenizer_is_downloaded_when_only_the_config_is_on_disk(model, tmp_path, monkeypatch):
    expected_ids = hub.load_tokenizer(require_model(model), "model").encode("Time is a thief")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    hub.get_revision(model, "model")
    assert [path.name for path in tmp_path.glob("*/snapshots/*/*")] == ["config.json"]
    assert hub.load_tokenizer(model, "model").encode("Time is a thief") == expected_ids


def test_a_model_directory_without_a_tokenizer_is_refused(get_tiny_model, tmp_path):
    shutil.copy(Path(get_tiny_model("gpt2"), "config.json"), tmp_path)
    with pytest.raises(trope.TropeError, match="tokenizer's files are missing"):
        trope.explain("Time is a thief", reader=str(tmp_path))


def test_truncated_weights_advise_a_new_download(get_tiny_model, tmp_path, monkeypatch):
    repository = tmp_path / "models--some--model"
    commit = "0" * 40
    snapshot = shutil.copytree(get_tiny_model("gpt2"), repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    weights = snapshot / "model.safetensors"
    os.truncate(weights, weights.stat().st_size // 2)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(trope.TropeError, match=r"truncated.*hf cache rm model/some/model"):
        causal.load_model("some/model", "model", "float32")
    with pytest.raises(trope.TropeError, match=r"truncated.*download it again"):
        causal.load_model(str(snapshot), "model", "float32")


def test_a_large_download_is_announced_before_it_starts(monkeypatch, caplog):
    file_sizes = {"model.safetensors": 2.5e9, "model.bin": 2.5e9, "onnx/model.safetensors": 9e9}
    logs_at_download = []
    monkeypatch.setattr(hub, "list_remote_files", lambda _: file_sizes)
    monkeypatch.setattr(hub, "download_files", lambda *_: logs_at_download.append(caplog.text))

    def load_model(model, **options):
        if not logs_at_download:
            raise OSError

    hub.load_pretrained(load_model, "some/model", "model", use_safetensors=True)
    assert "some/model, 2.5 GB" in logs_at_download[0]


def test_a_download_does_not_block_loading_another_model():
    download_started, download_finished = threading.Event(), threading.Event()

    def load_model(model, **options):
        if model == "remote/model" and not download_finished.is_set():
            raise OSError
        return model

    def download_model(model):
        download_started.set()
        download_finished.wait()

    with ThreadPoolExecutor(2) as pool:
        try:
            remote_load = pool.submit(
                hub.load_pretrained, load_model, "remote/model", "model", download=download_model
            )
            assert download_started.wait(timeout=30)
            cached_load = pool.submit(hub.load_pretrained, load_model, "cached/model", "model")
            assert cached_load.result(timeout=30) == "cached/model"
        finally:
            download_finished.set()
    assert remote_load.result() == "remote/model"


def test_loading_a_model_prints_nothing(real_encoders):
    # The detector loads only some of MiniLM's layers, which transformers reports by default.
    # bfloat16 selects transformers in place of ONNX Runtime.
    rows = [{"text": f"a {number}", "metaphor": number} for number in (0, 1)]
    program = f"import trope; trope.evaluate({rows}, precision='bfloat16')"
    process = run_python(
        "-c", program, TRANSFORMERS_VERBOSITY="warning", HF_HUB_DISABLE_PROGRESS_BARS="0"
    )
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")


def test_no_kernel_is_downloaded_from_the_hub(get_tiny_model, monkeypatch):
    monkeypatch.delenv("USE_HUB_KERNELS", raising=False)
    assert not causal.load_model(get_tiny_model("gpt2"), "model", "float32").use_kernels


@pytest.mark.parametrize(
    ("extra", "arguments"), [("web", ["serve"]), ("ray", ["detect", "--text", "a", "--ray"])]
)
def test_a_missing_extra_is_named_with_its_install_command(extra, arguments, command, monkeypatch):
    monkeypatch.setitem(errors.EXTRAS, extra, "no_such_module")
    assert f"pip install 'trope[{extra}]'" in command(*arguments).err
    assert f"missing: pip install 'trope[{extra}]'" in command("doctor").out


def test_doctor_clears_only_its_own_cache(command, ads, monkeypatch, tmp_path):
    monkeypatch.setenv("TROPE_CACHE", str(tmp_path))
    (tmp_path / "thesis.txt").write_text("user data")
    (tmp_path / "ads.csv").write_text(
        f"image,text,metaphor\n{ads / 'coffee.png'},Coffee,1\n,Open,0\n"
    )
    trope.evaluate(tmp_path / "ads.csv")
    (diagnosis,) = command("doctor", "--json").records
    assert diagnosis["cache_bytes"] > 0
    assert diagnosis["models"][SIGLIP] > 1e9
    assert command("doctor", "--clear-cache", "--json").records[0]["cache_bytes"] == 0
    assert {path.name for path in tmp_path.iterdir()} == {"thesis.txt", "ads.csv"}


def test_a_shell_completes_subcommands():
    environment = {
        "COMP_WORDS": "trope corpus a",
        "COMP_CWORD": "2",
        "_TROPE_COMPLETE": "complete_bash",
    }
    assert run_python("-m", "trope", **environment).stdout.split() == ["agreement", "audit"]


def test_help_imports_no_model_library():
    imported_modules = set(run_python("-X", "importtime", "-m", "trope", "--help").stderr.split())
    assert "typer" in imported_modules
    assert imported_modules.isdisjoint({"numpy", "torch", "huggingface_hub"})


def test_a_notebook_shows_the_image_and_escapes_text():
    illustration = trope.Illustration(
        text="<script>a</script>",
        tenor="a",
        vehicle=("<b>",),
        grounding="b",
        scene="c",
        prompt="c b",
        model="m",
        size=(8, 8),
        picture=Image.new("RGB", (8, 8)),
    )
    tags, text_nodes = set(), set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = text_nodes.add
    parser.feed(illustration._repr_html_())
    assert tags == {"img", "table", "tr", "th", "td"}
    assert {illustration.text, "<b>"} <= text_nodes
