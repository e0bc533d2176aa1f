"""`trope.illustrate` and `trope.rank`, on tiny pipelines with random weights."""

import gc
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch
from diffusers import DiffusionPipeline
from peft import LoraConfig, get_peft_model_state_dict
from PIL import Image

import trope
from tests.support.illustrations import (
    APPLES,
    READING_FIELDS,
    SNOW,
    compute_max_difference,
    has_same_pixels,
)
from tests.support.server import create_chat_reply
from tests.support.tables import write_table
from tests.test_reading import GOOD, TEXT
from trope import TropeError, progress
from trope.illustration import loras

STORED_PNG = Path(__file__).parent / "fixtures" / "v0_2_0" / "illustration.png"


@pytest.fixture
def illustrate(checkpoint, parser):
    """`trope.illustrate`, with a tiny checkpoint of the family `family`."""

    def call_illustrate(subject=SNOW, output=None, family="sd1", **options):
        defaults = {
            "model": checkpoint(family),
            "parser": parser,
            "steps": 4,
            "precision": "float32",
        }
        return trope.illustrate(subject, output, **defaults | options)

    return call_illustrate


@pytest.fixture(scope="module")
def lora_directory(checkpoint, tmp_path_factory):
    directory = tmp_path_factory.mktemp("lora")
    pipeline = DiffusionPipeline.from_pretrained(checkpoint("sd1"))
    pipeline.unet.add_adapter(LoraConfig(target_modules=["to_q", "to_k"], init_lora_weights=False))
    pipeline.save_lora_weights(directory, get_peft_model_state_dict(pipeline.unet))
    return directory


def get_modification_times(directory):
    return {path.name: path.stat().st_mtime_ns for path in directory.iterdir()}


@pytest.mark.parametrize("family", ["sd1", "sd2", "euler", "dpm", "sdxl", "lcm"])
def test_paper_preset_without_binding_equals_stock_diffusers(illustrate, checkpoint, family):
    actual = illustrate(
        family=family, preset="paper", binding=False, seed=7, size=(64, 96), device="cpu"
    )
    negative_prompt = {} if family == "lcm" else {"negative_prompt": "blanket"}
    expected = DiffusionPipeline.from_pretrained(checkpoint(family))(
        prompt=actual.prompt,
        **negative_prompt,
        num_inference_steps=4,
        guidance_scale=8.0 if family == "lcm" else 7.5,
        width=64,
        height=96,
        generator=torch.Generator().manual_seed(7),
    )
    assert has_same_pixels(actual, expected.images[0])


@pytest.mark.parametrize(
    ("family", "options"),
    [
        *((family, {"preset": "paper"}) for family in ("sd1", "sd2", "euler", "dpm", "sdxl")),
        *((family, {}) for family in ("sd1", "sd2", "sdxl")),
        ("lcm", {"preset": "fast"}),
        ("sd1", {"precision": "bfloat16"}),
    ],
)
def test_binding_changes_the_image_for_each_family(illustrate, family, options):
    steered = illustrate(family=family, size=(128, 128), **options)
    unsteered = illustrate(family=family, size=(128, 128), binding=False, **options)
    assert (steered.binding, steered.notes, unsteered.binding) == (True, (), False)
    assert compute_max_difference(steered, unsteered) > 1


def test_offload_does_not_change_the_image(illustrate):
    assert has_same_pixels(illustrate(offload=True), illustrate())


@pytest.mark.parametrize(("family", "cause"), [("sd3", "SD3"), ("shallow", "quarter")])
def test_unsteerable_model_generates_with_a_note(illustrate, family, cause):
    illustration = illustrate(family=family, size=(64, 64))
    assert (illustration.binding, illustration.size) == (False, (64, 64))
    assert "unsteered" in illustration.notes[0]
    assert cause in illustration.notes[0]


def test_lora_applies_only_to_its_own_call(illustrate, lora_directory):
    before = illustrate()
    with_lora = illustrate(loras=[lora_directory])
    assert with_lora.binding
    assert not has_same_pixels(with_lora, before)
    assert has_same_pixels(illustrate(), before)


def test_cached_hub_lora_loads_offline(illustrate, lora_directory, tmp_path, monkeypatch):
    repository = tmp_path / "models--someone--ink"
    commit = "0" * 40
    (repository / "snapshots" / commit).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    (weights,) = lora_directory.glob("*.safetensors")
    shutil.copy(weights, repository / "snapshots" / commit / "ink.safetensors")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(loras, "list_repo_files", pytest.fail)
    assert has_same_pixels(illustrate(loras=["someone/ink"]), illustrate(loras=[lora_directory]))


def test_size_need_not_be_a_multiple_of_64(illustrate):
    assert illustrate(size=(136, 72), steps=2).picture.size == (136, 72)


def test_multiple_texts_and_seeds_equal_single_calls(illustrate):
    combined = illustrate([SNOW, APPLES], seed=[1, 2])
    singles = []
    for reading, seed in [(APPLES, 2), (APPLES, 1), (SNOW, 2), (SNOW, 1)]:
        singles.insert(0, illustrate(reading, seed=seed))
    assert combined == singles
    assert all(map(has_same_pixels, combined, singles))
    assert not has_same_pixels(combined[0], combined[1])


def test_interrupted_call_does_not_affect_the_next(illustrate):
    def interrupt_first_step(task, completed, total):
        if completed == 1:
            raise KeyboardInterrupt

    expected = illustrate(APPLES)
    with pytest.raises(KeyboardInterrupt), progress.use_listener(interrupt_first_step):
        illustrate(SNOW)
    assert has_same_pixels(illustrate(APPLES), expected)


def test_repeated_calls_leak_no_tensors(illustrate):
    def count_tensors_after(call_count):
        illustrate(seed=range(call_count), steps=1)
        gc.collect()
        return sum(type(item) is torch.Tensor for item in gc.get_objects())

    assert count_tensors_after(1) == count_tensors_after(50)


def test_vehicle_is_in_the_negative_prompt_unless_kept(illustrate):
    assert illustrate().negative_prompt == "blanket"
    assert illustrate(keep_vehicle=True).negative_prompt == ""


def test_style_does_not_change_the_pairs(illustrate):
    styled = illustrate(style="ink wash")
    assert styled.prompt.endswith("ink wash.")
    assert styled.pairs == illustrate().pairs


def test_truncated_words_are_in_the_notes(illustrate):
    illustration = illustrate("Long", grounding="The snow is thick.", scene="word " * 90 + "zebra")
    assert illustration.prompt.endswith("The snow is thick.")
    assert illustration.notes[0].endswith("word zebra")


def test_unknown_keyword_is_a_type_error(illustrate):
    with pytest.raises(TypeError, match="num_inference_steps"):
        illustrate(num_inference_steps=3)


def test_reading_keywords_override_a_reading(illustrate):
    illustration = illustrate(scene=APPLES.scene, vehicle="quilt", steps=1)
    assert illustration.prompt == f"{APPLES.scene} {SNOW.grounding}"
    assert (illustration.vehicle, illustration.negative_prompt) == (("quilt",), "quilt")


@pytest.mark.parametrize("options", [{"culture": "zh"}, {"readings": 2}])
def test_keywords_that_cannot_apply_to_a_reading_are_rejected(illustrate, options):
    with pytest.raises(TropeError, match="cannot change an existing Reading"):
        illustrate(**options)


@pytest.mark.parametrize("entry_point", ["function", "command"])
def test_device_and_precision_reach_the_reader(
    entry_point, command, monkeypatch, mock_hub, tmp_path
):
    configs = []

    def record_config(reader):
        configs.append((reader.config.device, reader.config.precision))
        raise TropeError("No model.")

    monkeypatch.setattr(trope.Reader, "get_chat_model", record_config)
    if entry_point == "function":
        trope.illustrate([TEXT], device="cpu", precision="float32")
    else:
        flags = ["--device", "cpu", "--precision", "float32"]
        command("illustrate", TEXT, "-o", tmp_path / "a.png", *flags)
    assert configs == [("cpu", "float32")]


def test_sentence_is_read_once_for_all_seeds_and_when_resumed(illustrate, server, tmp_path):
    server.script = [create_chat_reply(GOOD)]
    options = {"reader": trope.Chat("scripted", server.url), "steps": 1}
    illustrate(TEXT, tmp_path, seed=[0, 1], **options)
    results = illustrate(TEXT, tmp_path, seed=[0, 1, 2], **options)
    assert [(result.seed, result.scene) for result in results] == [
        (seed, GOOD["scene"]) for seed in range(3)
    ]
    assert len(server.requests) == 1


def test_dataframe_gives_a_result_for_each_row(illustrate):
    frame = pd.DataFrame({"id": [1, 2, 3], "line": ["Time flies", None, "poems.csv"]})
    first, missing, last = illustrate(frame, text_column="line", steps=1, **READING_FIELDS)
    assert (first.text, last.text) == ("Time flies", "poems.csv")
    assert isinstance(missing, trope.Failure)


@pytest.mark.parametrize(
    ("family", "cause"), [("censored", "safety checker"), ("overflowing", "step 1 contains NaN")]
)
def test_blank_image_is_an_error_and_is_not_saved(illustrate, tmp_path, family, cause):
    with pytest.raises(TropeError, match=cause):
        illustrate(SNOW, tmp_path, family)
    assert not list(tmp_path.iterdir())


def test_png_stores_the_record_without_local_paths(illustrate, tmp_path):
    illustration = illustrate(SNOW, tmp_path / "snow.png")
    stored = trope.Illustration.open(illustration.image)
    assert has_same_pixels(stored, illustration)
    assert stored == replace(illustration, model=Path(illustration.model).name)


def test_png_from_version_0_2_0_opens_with_every_field():
    with Image.open(STORED_PNG) as image:
        expected = json.loads(image.text["trope"]) | {"image": str(STORED_PNG)}
        illustration = trope.Illustration.open(STORED_PNG)
        assert has_same_pixels(illustration, image)
    assert expected.pop("format_version") == 1
    assert expected.items() <= trope.as_dict(illustration).items()
    assert (illustration.scene, illustration.style) == (SNOW.scene, "ink wash")


@pytest.mark.parametrize("text", ["../../up", 'a/b "c"', "long " * 60, "CON", "时间是小偷"])
def test_any_text_is_saved_inside_the_directory(illustrate, tmp_path, text):
    results = illustrate(text, tmp_path / "out", seed=[0, 1], steps=1, **READING_FIELDS)
    paths = sorted(Path(result.image) for result in results)
    assert paths == sorted((tmp_path / "out").iterdir())


def test_existing_image_in_a_directory_is_reused_and_never_overwritten(illustrate, tmp_path):
    first = illustrate(APPLES, tmp_path, steps=1)
    times = get_modification_times(tmp_path)
    assert illustrate(APPLES, tmp_path, steps=1, overwrite=True) == first
    assert illustrate(APPLES, tmp_path, steps=1, sheet=True) == first
    new_files = dict(get_modification_times(tmp_path).items() - times.items())
    assert list(new_files) == [Path(first.image).with_suffix(".sheet.png").name]

    Path(first.image).write_text("edited")
    with pytest.raises(TropeError, match="was modified"):
        illustrate(APPLES, tmp_path, steps=1, overwrite=True)
    assert Path(first.image).read_text() == "edited"


def test_each_setting_changes_the_file_name(illustrate, tmp_path):
    changes = [
        {},
        {"seed": 1},
        {"steps": 2},
        {"scene": "Ice."},
        {"binding": False},
        {"family": "sd2"},
    ]
    paths = {illustrate(SNOW, tmp_path, **{"steps": 1} | change).image for change in changes}
    paths.add(illustrate(replace(SNOW, scene="Ice."), tmp_path, steps=1).image)
    assert len(paths) == len(changes) + 1


def test_function_and_command_name_a_file_identically(
    illustrate, command, checkpoint, parser, tmp_path
):
    expected = illustrate("Time flies", tmp_path, steps=1, **READING_FIELDS)
    result = command(
        *("illustrate", "Time flies", "-o", tmp_path, "--json"),
        *("--model", checkpoint("sd1"), "--parser", parser, "--steps", 1, "--precision", "float32"),
        *("--grounding", SNOW.grounding, "--scene", SNOW.scene),
    )
    assert [record["image"] for record in result.records] == [expected.image]


def test_existing_file_needs_overwrite(illustrate, tmp_path):
    path = tmp_path / "existing.png"
    path.write_text("original")
    with pytest.raises(TropeError, match="already exists"):
        illustrate(SNOW, path)
    assert path.read_text() == "original"
    assert illustrate(SNOW, path, overwrite=True).size == Image.open(path).size


def test_figures_are_saved_beside_the_image(illustrate, tmp_path):
    illustration = illustrate(APPLES, tmp_path / "a.png", maps=True, sheet=True, size=(128, 64))
    assert not illustration.notes
    assert {path.name for path in tmp_path.iterdir()} == {"a.png", "a.maps.png", "a.sheet.png"}


def test_best_candidate_is_the_one_that_rank_prefers(illustrate, real_encoders):
    singles = illustrate(seed=[5, 6, 7])
    ranking = trope.rank(SNOW, [single.picture for single in singles])
    best_index = [item.rank for item in ranking].index(1)
    best = illustrate(seed=5, candidates=3)
    assert best.seed == singles[best_index].seed
    assert best.score == pytest.approx(ranking[best_index].score, abs=0.01)


def test_rank_accepts_tables_and_applies_reading_keywords(real_encoders, tmp_path):
    red, blue = (Image.new("RGB", (32, 32), color) for color in ("red", "blue"))
    red.save(tmp_path / "red.png")
    blue.save(tmp_path / "blue.png")
    expected = [item.score for item in trope.rank(replace(SNOW, scene="Red."), [red, blue])]
    frame = pd.DataFrame({"art": [red, str(tmp_path / "blue.png")]})
    table = write_table(tmp_path / "images.csv", "art", [("red.png",), ("blue.png",)])
    for images in (frame, table):
        ranking = trope.rank(SNOW, images, image_column="art", scene="Red.")
        assert [item.score for item in ranking] == expected
    with pytest.raises(TropeError, match="Image 2 of `images` is missing"):
        trope.rank(SNOW, [{"image": red, "id": 1}, {"image": None, "id": 2}])


@pytest.mark.parametrize(("family", "component"), [("sd1", "tokenizer"), ("sdxl", "tokenizer_2")])
def test_checkpoint_without_a_vocabulary_is_rejected(
    illustrate, checkpoint, tmp_path, family, component
):
    directory = shutil.copytree(checkpoint(family), tmp_path / "model")
    (directory / component / "tokenizer.json").unlink()
    with pytest.raises(TropeError, match="tokenizer's files are missing"):
        illustrate(model=str(directory))


def test_pickled_weights_are_rejected(illustrate, checkpoint, tmp_path):
    shutil.copytree(checkpoint("sd1"), tmp_path, dirs_exist_ok=True)
    (weights_path,) = (tmp_path / "unet").glob("*.safetensors")
    state_dict = DiffusionPipeline.from_pretrained(tmp_path).unet.state_dict()
    torch.save(state_dict, weights_path.with_suffix(".bin"))
    weights_path.unlink()
    with pytest.raises(TropeError, match="safetensors"):
        illustrate(model=str(tmp_path))
