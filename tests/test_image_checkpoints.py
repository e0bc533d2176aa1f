"""Downloading and loading image models, from a mock hub that serves a replica of SD 1.5."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from diffusers import DiffusionPipeline
from safetensors.torch import load_file, save_file

import trope
from tests.support import replicas
from tests.support.checkpoint_configs import SD15_FILE_SIZES
from tests.support.illustrations import SNOW, compute_max_difference
from tests.support.original_layout import convert_to_original_layout
from tests.support.server import create_chat_reply
from tests.test_reading import GOOD, TEXT
from trope import TropeError, config
from trope.config import STABLE_DIFFUSION_1_5
from trope.illustration import parser as parsers
from trope.illustration.repository import has_weights_on_disk

SETTINGS = {"size": (64, 64), "steps": 1, "binding": False, "pairs": ()}
FP16_FILES = sorted(name for name in SD15_FILE_SIZES if ".fp16." in name)
FULL_FILES = [name.replace(".fp16", "") for name in FP16_FILES]


@pytest.fixture(scope="module")
def sd15_directory(checkpoint, tmp_path_factory):
    directory = shutil.copytree(checkpoint("sd15"), tmp_path_factory.mktemp("hub") / "sd15")
    # The real files are older than transformers' removal of these prefixes.
    for name, old, new in (
        ("text_encoder", "", "text_model."),
        ("safety_checker", "vision_model.", "vision_model.vision_model."),
    ):
        path = directory / name / "model.safetensors"
        tensors = {
            key if key.startswith(new) else key.replace(old, new, 1): value.clone()
            for key, value in load_file(path).items()
        }
        save_file(tensors, path, {"format": "pt"})
    replicas.add_sd15_files(directory)
    return directory


@pytest.fixture
def sd15_hub(mock_hub, sd15_directory):
    mock_hub.add_repository(STABLE_DIFFUSION_1_5, sd15_directory, SD15_FILE_SIZES)
    return mock_hub


def load_illustrator(model=None, precision="float32"):
    return trope.Illustrator.from_pretrained(model, device="cpu", precision=precision).load()


def test_each_precision_downloads_its_own_files_once(sd15_hub, caplog):
    trope.Illustrator.from_pretrained(
        preset="quality", model=STABLE_DIFFUSION_1_5
    ).check_available()
    assert not has_weights_on_disk(STABLE_DIFFUSION_1_5)
    load_illustrator(precision="float16")
    assert has_weights_on_disk(STABLE_DIFFUSION_1_5)
    assert sd15_hub.list_downloaded_weights() == FP16_FILES

    sd15_hub.downloads.clear()
    assert load_illustrator().generate(SNOW, **SETTINGS).family == "SD 1.x"
    assert sd15_hub.list_downloaded_weights() == FULL_FILES
    assert caplog.messages == [
        f"Downloading {STABLE_DIFFUSION_1_5}, {size} GB. This happens once." for size in (2.7, 5.5)
    ]

    request_count = sd15_hub.request_count
    load_illustrator(precision="bfloat16")
    assert sd15_hub.request_count == request_count


def test_repository_with_only_fp16_files_loads_in_float32(sd15_hub):
    for name in FULL_FILES:
        del sd15_hub.repositories[STABLE_DIFFUSION_1_5][name]
    assert load_illustrator().generate(SNOW, **SETTINGS).precision == "float32"
    assert sd15_hub.list_downloaded_weights() == FP16_FILES


def test_single_file_equals_the_directory(sd15_hub, checkpoint, tmp_path):
    pipeline = DiffusionPipeline.from_pretrained(checkpoint("sd15"))
    tensors = convert_to_original_layout(pipeline)
    path = tmp_path / "civitai.safetensors"
    save_file(tensors, path)
    trope.Illustrator.from_pretrained().get_fingerprint()  # caches only part of the metadata
    expected = trope.Illustrator(pipeline).generate(SNOW, preset="paper", **SETTINGS)
    actual = load_illustrator(path).generate(SNOW, preset="paper", **SETTINGS)
    assert compute_max_difference(actual, expected) <= 1  # alignment changes the rounding
    assert not sd15_hub.list_downloaded_weights()

    save_file(tensors | {"v_pred": torch.empty(0)}, tmp_path / "v.safetensors")
    scheduler = load_illustrator(tmp_path / "v.safetensors")._backend.load().pipeline.scheduler
    assert scheduler.config.prediction_type == "v_prediction"

    del tensors["cond_stage_model.transformer.text_model.final_layer_norm.weight"]
    save_file(tensors, tmp_path / "incomplete.safetensors")
    with pytest.raises(TropeError, match="text_encoder do not match"):
        load_illustrator(tmp_path / "incomplete.safetensors")


@pytest.mark.parametrize(
    ("name", "key", "cause"),
    [
        ("ink.safetensors", "lora_unet_down.alpha", "it is a LoRA, for `loras`"),
        ("vae.safetensors", "decoder.conv_in.weight", "not a whole checkpoint"),
        ("old.ckpt", "model.diffusion_model.out.0.bias", "must be safetensors"),
        ("new.safetensors", "model.diffusion_model.out.0.bias", "configuration .* base model"),
        ("absent.safetensors", None, "no such file"),
    ],
)
def test_unusable_file_is_refused(mock_hub, tmp_path, name, key, cause):
    if key:
        save_file({key: torch.zeros(1)}, tmp_path / name)
    with pytest.raises(TropeError, match=cause):
        load_illustrator(tmp_path / name)


@pytest.mark.parametrize(
    ("component", "change"),
    [("text_encoder", "rename"), ("unet", "rename"), ("unet", "add"), ("vae", "resize")],
)
def test_mismatched_weights_are_refused(checkpoint, tmp_path, component, change):
    directory = shutil.copytree(checkpoint("sd1"), tmp_path / "model")
    (path,) = (directory / component).glob("*.safetensors")
    tensors = {key: value.clone() for key, value in load_file(path).items()}
    key = min(tensors)
    tensors[key if change == "resize" else "unknown.weight"] = torch.zeros(3)
    if change == "rename":
        del tensors[key]
    save_file(tensors, path, {"format": "pt"})
    with pytest.raises(TropeError, match=f"its {component} do not match its configuration"):
        load_illustrator(directory)


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ("missing", "no such public model"),
        ("not a pipeline", "has no model_index.json"),
        ("gated", "it is gated"),
        ("pickled", "no safetensors weights"),
        ("offline", "the hub cannot be reached"),
    ],
)
def test_unavailable_model_is_reported_before_the_reading(
    sd15_hub, server, monkeypatch, state, cause
):
    if state == "missing":
        sd15_hub.repositories.clear()
    elif state == "not a pipeline":
        del sd15_hub.repositories[STABLE_DIFFUSION_1_5]["model_index.json"]
    elif state == "gated":
        sd15_hub.gated_repositories.add(STABLE_DIFFUSION_1_5)
    elif state == "pickled":
        for name in FP16_FILES + FULL_FILES:
            del sd15_hub.repositories[STABLE_DIFFUSION_1_5][name]
    else:
        trope.Illustrator.from_pretrained().get_fingerprint()  # caches the configuration alone
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(TropeError, match=f"{STABLE_DIFFUSION_1_5}: .*{cause}.*`model`"):
        trope.illustrate(TEXT, reader=trope.Chat("scripted", server.url))
    assert not server.requests


def test_command_reports_the_missing_model_first_and_prints_the_reading(
    mock_hub, server, command, tmp_path, caplog
):
    logs_at_reading = []
    server.script = [lambda _: logs_at_reading.append(caplog.text) or create_chat_reply(GOOD)]
    reader_flags = ("--reader", "scripted", "--reader-url", server.url)
    result = command("illustrate", TEXT, "-o", tmp_path / "a.png", *reader_flags)
    assert f"Cannot load the model {STABLE_DIFFUSION_1_5}" in logs_at_reading[0]
    assert result.status == 1
    assert GOOD["scene"] in result.out


def test_missing_lora_is_reported_before_any_download(sd15_hub):
    with pytest.raises(TropeError, match=r"someone/absent.*`loras`"):
        trope.Illustrator.from_pretrained(loras=["someone/absent"]).generate(SNOW, **SETTINGS)
    assert not sd15_hub.list_downloaded_weights()


def test_missing_parser_names_its_command_before_any_download(sd15_hub, monkeypatch):
    monkeypatch.setattr(parsers, "PARSERS", ())
    with pytest.raises(TropeError, match=r"python\S* -m spacy download en_core_web_sm`"):
        trope.Illustrator.from_pretrained().generate(SNOW)
    assert not sd15_hub.list_downloaded_weights()


def test_quality_preset_draws_a_longer_scene_with_klein(mock_hub, checkpoint, server):
    mock_hub.add_repository(config.FLUX_2_KLEIN, Path(checkpoint("klein")))
    scene = " ".join([GOOD["scene"].rstrip(".")] + ["with frost on every roof"] * 7) + "."
    server.script = [create_chat_reply(GOOD | {"scene": scene})]
    reader = trope.Chat("scripted", server.url)
    illustration = trope.illustrate(TEXT, preset="quality", reader=reader, size=(64, 64))
    assert scene in illustration.prompt
    assert replace(illustration, steps=4, guidance=1, binding=False) == illustration
    assert illustration.model == "black-forest-labs/FLUX.2-klein-4B"
