"""`trope.Illustrator`: ownership of the models, thread safety, and the user's own pipeline."""

import gc
import shutil
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
import torch
from diffusers import DiffusionPipeline, UNet2DConditionModel

import trope
from tests.support.illustrations import APPLES, SNOW, compute_max_difference, has_same_pixels
from trope import TropeError, progress
from trope.illustration import backends
from trope.illustration.api import get_illustrator
from trope.illustration.record import restore_settings

TIMEOUT_SECONDS = 60


@pytest.fixture
def create_illustrator(checkpoint, parser):
    def create_from_checkpoint(model=None, **options):
        return trope.Illustrator.from_pretrained(
            model or checkpoint("sd1"), parser=parser, device="cpu", precision="float32", **options
        )

    return create_from_checkpoint


def call_stock_pipeline(pipeline):
    generator = torch.Generator().manual_seed(0)
    return pipeline("snow", num_inference_steps=2, width=64, height=64, generator=generator).images[
        0
    ]


def describe_pipeline_state(pipeline):
    state = [pipeline.scheduler, dict(getattr(pipeline, "_progress_bar_config", {}))]
    for component in pipeline.components.values():
        if isinstance(component, torch.nn.Module):
            for weight in component.parameters():
                state.append((weight.requires_grad, weight.grad, weight.dtype, weight.stride()))
            state += [len(module._forward_hooks) for module in component.modules()]
    return state


@pytest.mark.parametrize(
    ("family", "dtype"), [("sd1", torch.float32), ("sdxl", torch.float16), ("sd3", torch.float32)]
)
def test_user_pipeline_is_unchanged_after_generation(checkpoint, parser, family, dtype):
    pipeline = DiffusionPipeline.from_pretrained(checkpoint(family), dtype=dtype)
    expected_image = call_stock_pipeline(pipeline)
    expected_state = describe_pipeline_state(pipeline)
    illustration = trope.Illustrator(pipeline, parser=parser).generate(SNOW, steps=2, size=(64, 64))
    assert illustration.binding == (family != "sd3")
    assert getattr(torch, illustration.precision) == dtype
    assert describe_pipeline_state(pipeline) == expected_state
    assert has_same_pixels(call_stock_pipeline(pipeline), expected_image)


def test_user_pipeline_matches_from_pretrained(checkpoint, parser, create_illustrator):
    pipeline = DiffusionPipeline.from_pretrained(checkpoint("sd1"))
    actual = trope.Illustrator(pipeline, parser=parser).generate(SNOW, steps=3, size=(128, 128))
    expected = create_illustrator().generate(SNOW, steps=3, size=(128, 128))
    assert actual == expected
    assert compute_max_difference(actual, expected) <= 1


def test_pipeline_with_fused_projections_generates_unsteered(checkpoint, parser):
    pipeline = DiffusionPipeline.from_pretrained(checkpoint("sd1"))
    pipeline.unet.fuse_qkv_projections()
    illustration = trope.Illustrator(pipeline, parser=parser).generate(SNOW, steps=1)
    assert not illustration.binding
    assert "fused" in illustration.notes[0]


def test_wrong_argument_types_name_the_fix(create_illustrator):
    with pytest.raises(TropeError, match="from_pretrained"):
        trope.Illustrator("someone/model")
    with pytest.raises(TropeError, match=r"trope\.explain"):
        create_illustrator().generate("Time is a thief")


@pytest.mark.parametrize("owner", ["illustrator", "registry", "user"])
def test_concurrent_calls_never_share_the_unet(checkpoint, parser, create_illustrator, owner):
    if owner == "illustrator":
        first = second = create_illustrator()
    elif owner == "registry":
        drawing = trope.Drawing(model=checkpoint("sd1"), parser=parser)
        first, second = get_illustrator(drawing), get_illustrator(drawing)
    else:
        pipeline = DiffusionPipeline.from_pretrained(checkpoint("sd1"))
        first, second = (trope.Illustrator(pipeline, parser=parser) for _ in range(2))
    expected = [first.generate(SNOW, steps=2), second.generate(APPLES, steps=2)]
    second_is_sampling = threading.Event()
    futures = []

    def generate_second():
        with progress.use_listener(lambda *_: second_is_sampling.set()):
            return second.generate(APPLES, steps=2)

    def start_second_call(pool, task, completed, total):
        if completed == 1:
            futures.append(pool.submit(generate_second))
            assert not second_is_sampling.wait(1)

    with ThreadPoolExecutor(1) as pool, progress.use_listener(partial(start_second_call, pool)):
        actual = [first.generate(SNOW, steps=2), futures[0].result(TIMEOUT_SECONDS)]
    assert all(map(has_same_pixels, actual, expected))


def test_download_does_not_block_another_illustrator(
    create_illustrator, checkpoint, mock_hub, monkeypatch
):
    download_started, download_released = threading.Event(), threading.Event()

    def block_download(*arguments):
        download_started.set()
        assert download_released.wait(TIMEOUT_SECONDS)
        raise OSError("the download was released")

    mock_hub.add_repository("someone/absent", checkpoint("sd1"))
    monkeypatch.setattr("trope.models.hub.download_files", block_download)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(create_illustrator("someone/absent").load)
        assert download_started.wait(TIMEOUT_SECONDS)
        assert create_illustrator().generate(SNOW, steps=1).binding
        download_released.set()
        with pytest.raises(TropeError, match="the download was released"):
            future.result()


def test_replaced_weights_are_reloaded_only_by_the_functions(
    checkpoint, parser, create_illustrator, tmp_path
):
    directory = shutil.copytree(checkpoint("sd1"), tmp_path / "model")
    options = {"model": directory, "parser": parser, "steps": 1}
    loaded = create_illustrator(directory).load()
    loaded_fingerprint = loaded.get_fingerprint()
    assert loaded_fingerprint == create_illustrator(directory).get_fingerprint()
    before = trope.illustrate(SNOW, tmp_path / "out", **options)

    unet = UNet2DConditionModel.from_pretrained(checkpoint("sd1"), subfolder="unet")
    unet.conv_out.bias.data += 1
    shutil.rmtree(directory / "unet")
    unet.save_pretrained(directory / "unet")
    after = trope.illustrate(SNOW, tmp_path / "out", **options)
    assert not has_same_pixels(after, before)
    assert loaded.get_fingerprint() == loaded_fingerprint
    assert create_illustrator(directory).get_fingerprint() != loaded_fingerprint


def test_unload_models_frees_the_pipeline_and_the_parser(checkpoint, parser, monkeypatch):
    trope.unload_models()
    references = []
    generate_images = backends.DiffusersBackend.generate_images

    def record_models(backend, reading, drawing, seeds, prompt_parser, *arguments):
        references.extend(map(weakref.ref, (backend.load().pipeline.unet, prompt_parser.load())))
        return generate_images(backend, reading, drawing, seeds, prompt_parser, *arguments)

    monkeypatch.setattr(backends.DiffusersBackend, "generate_images", record_models)
    trope.illustrate(SNOW, model=checkpoint("sd1"), parser=parser, steps=1)
    gc.collect()
    assert [reference() is None for reference in references] == [False, False]
    trope.unload_models()
    assert [reference() is None for reference in references] == [True, True]


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("sd1", {"preset": "fast", "guidance": 3}),
        ("sd1", {"style": "ink", "keep_vehicle": True, "pairs": [("streets", "thick")]}),
        ("lcm", {"preset": "fast", "size": (128, 64)}),
        ("lcm", {"preset": "paper", "keep_vehicle": True}),
    ],
)
def test_restored_settings_reproduce_the_image(checkpoint, parser, family, settings):
    illustrator = get_illustrator(trope.Drawing(model=checkpoint(family), parser=parser))
    expected = illustrator.generate(SNOW, seed=3, steps=2, **settings)
    restored = get_illustrator(restore_settings(expected, illustrator.drawing))
    actual = restored.generate(SNOW, seed=3)
    assert replace(actual, notes=()) == replace(expected, notes=())
    assert has_same_pixels(actual, expected)
