"""Each family of image models gets the settings that it needs, and the record holds them."""

import shutil
from dataclasses import replace

import pytest
import torch
from diffusers import DiffusionPipeline

import trope
from tests.support.illustrations import SNOW, compute_max_difference, has_same_pixels
from trope import TropeError, progress
from trope.illustration import estimates, families
from trope.illustration.planning import plan_sampling
from trope.illustration.repository import describe_model
from trope.models import device

SIZE = (64, 64)
DPM, EULER = "DPMSolverMultistepScheduler", "EulerDiscreteScheduler"
LONG_SCENE = "A red apple " + "and snow " * 50 + "under the hair"


@pytest.fixture
def create_illustrator(checkpoint, parser):
    def create_from_replica(name, **options):
        defaults = {"model": checkpoint(name), "device": "cpu", "precision": "float32"}
        return trope.Illustrator.from_pretrained(parser=parser, **defaults | options)

    return create_from_replica


@pytest.mark.parametrize(
    ("name", "preset", "expected"),
    [
        # family, preset, steps, guidance, scheduler, side, half precision
        ("sd15", "balanced", ("SD 1.x", "balanced", 20, 7.5, DPM, 512, "float16")),
        ("sd15", "fast", ("SD 1.x", "balanced", 20, 7.5, DPM, 512, "float16")),
        ("sd21", "paper", ("SD 2.x", "paper", 50, 7.5, None, 768, "float16")),
        ("sdxl-base", "quality", ("SDXL", "quality", 50, 5.0, None, 1024, "float16")),
        ("sdxl-turbo", "balanced", ("Turbo", None, 4, 0.0, None, 512, "float16")),
        ("sd-turbo", "paper", ("Turbo", None, 4, 0.0, None, 512, "float16")),
        ("playground", "balanced", ("SDXL with EDM", None, 50, 3.0, None, 1024, "float16")),
        ("dreamshaper", "fast", ("LCM", "fast", 4, 8.0, "LCMScheduler", 512, "float16")),
        ("dreamshaper", "balanced", ("LCM", None, 4, 8.0, "LCMScheduler", 768, "float16")),
        ("flux-dev", "fast", ("FLUX.1 dev", None, 28, 3.5, None, 1024, "bfloat16")),
        ("flux-schnell", "balanced", ("FLUX.1 schnell", None, 4, 0.0, None, 1024, "bfloat16")),
        ("klein", "quality", ("FLUX.2 klein", "quality", 4, 1.0, None, 1024, "bfloat16")),
        ("z-image", "balanced", ("Z-Image", None, 50, 5.0, None, 1024, "bfloat16")),
        ("z-image-turbo", "balanced", ("Z-Image Turbo", None, 8, 0.0, None, 1024, "bfloat16")),
        ("sana", "balanced", ("Sana", None, 20, 4.5, None, 512, "bfloat16")),
        ("qwen-image", "balanced", ("Qwen-Image", None, 50, 4.0, None, 1024, "bfloat16")),
    ],
)
def test_default_settings_come_from_the_configuration(checkpoint, name, preset, expected):
    description = replace(describe_model(checkpoint(name)), name="no-hint-in-the-name")
    plan = plan_sampling(description, trope.Drawing(preset=preset))
    settings = (plan.preset, plan.steps, plan.guidance, plan.scheduler, plan.size[0])
    assert (plan.family.name, *settings, plan.family.half_precision) == expected
    assert bool(plan.notes) == (plan.preset != preset)


@pytest.mark.parametrize(
    ("name", "stock_arguments"),
    [
        ("sdxl-turbo", {"num_inference_steps": 4, "guidance_scale": 0}),
        ("playground", {"guidance_scale": 3, "negative_prompt": "blanket"}),
        ("flux-schnell", {"num_inference_steps": 4, "max_sequence_length": 256}),
        ("flux-dev", {"guidance_scale": 3.5}),
        ("klein", {"num_inference_steps": 4, "guidance_scale": 1}),
        ("z-image-turbo", {"num_inference_steps": 8, "guidance_scale": 0}),
        ("z-image", {"guidance_scale": 5, "negative_prompt": "blanket"}),
        ("sd3", {"guidance_scale": 7, "negative_prompt": "blanket"}),
        ("sana", {"guidance_scale": 4.5, "negative_prompt": "blanket"}),
        ("qwen-image", {"true_cfg_scale": 4, "negative_prompt": "blanket"}),
    ],
)
def test_image_equals_that_of_the_models_own_example(create_illustrator, name, stock_arguments):
    steps = None if "num_inference_steps" in stock_arguments else 2
    illustrator = create_illustrator(name)
    actual = illustrator.generate(SNOW, seed=5, size=SIZE, steps=steps, binding=False)
    pipeline = illustrator._backend.load().pipeline
    expected = pipeline(
        prompt=actual.prompt,
        width=64,
        height=64,
        generator=torch.Generator().manual_seed(5),
        **{"num_inference_steps": 2} | stock_arguments,
    )
    assert compute_max_difference(actual, expected.images[0]) <= 1
    assert actual.negative_prompt == stock_arguments.get("negative_prompt", "")
    assert actual.scheduler == type(pipeline.scheduler).__name__


@pytest.mark.parametrize("name", ["sdxl-turbo", "playground"])
def test_unet_family_with_its_own_settings_is_steered(create_illustrator, name):
    illustrator = create_illustrator(name)
    steered = illustrator.generate(SNOW, size=(128, 128), steps=2)
    assert steered.binding
    unsteered = illustrator.generate(SNOW, size=(128, 128), steps=2, binding=False)
    assert compute_max_difference(steered, unsteered) > 1


def test_qwen_image_keeps_its_guidance_with_nothing_to_exclude(create_illustrator):
    illustrator = create_illustrator("qwen-image")
    settings = {"size": SIZE, "steps": 2, "keep_vehicle": True}
    guided = illustrator.generate(SNOW, guidance=30, **settings)
    assert (guided.guidance, guided.negative_prompt) == (30, "")
    assert not has_same_pixels(guided, illustrator.generate(SNOW, guidance=1, **settings))


def test_record_omits_what_the_model_ignored(create_illustrator, capfd):
    reading = replace(SNOW, scene=LONG_SCENE)
    illustration = create_illustrator("flux-schnell").generate(reading, size=(72, 64), guidance=7)
    assert (illustration.guidance, illustration.size, illustration.binding) == (0, SIZE, False)
    assert LONG_SCENE in illustration.prompt  # past CLIP's 77 tokens
    for cause in ("unsteered", "ignores `guidance`", "rounded `size` to 64x64"):
        assert cause in " ".join(illustration.notes)
    assert "truncated" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("model", "loras", "expected"),
    [
        ("files/dreamXL_v21TurboDPMSDE.safetensors", (), ("Turbo", EULER)),
        ("base", ("latent-consistency/lcm-lora-sdxl",), ("LCM-LoRA", "LCMScheduler")),
        ("base", ("sdxl_lightning_4step_lora.safetensors",), ("Turbo", EULER)),
        ("turbo/base", ("lightning-bolts.safetensors", "turbo-cars"), ("SDXL", None)),
    ],
)
def test_distillation_is_recognised_by_name(checkpoint, model, loras, expected):
    description = replace(describe_model(checkpoint("sdxl-base"), loras), name=model)
    family = families.identify_family(description)
    assert (family.name, family.scheduler) == expected


def test_unknown_pipeline_gets_its_own_defaults(checkpoint):
    pipeline = DiffusionPipeline.from_pretrained(checkpoint("flux-dev"))
    pipeline.__class__ = type("NewPipeline", (type(pipeline),), {})
    illustration = trope.Illustrator(pipeline).generate(SNOW, size=SIZE, steps=1)
    assert (illustration.family, illustration.guidance) == ("NewPipeline", 3.5)
    assert illustration.negative_prompt == ""


def test_unsteered_model_reports_each_step(create_illustrator):
    reports = []
    with progress.use_listener(lambda *report: reports.append(report)):
        create_illustrator("flux-schnell").generate(SNOW, size=SIZE)
    assert reports == [("Drawing", step, 4) for step in range(5)]


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("dreamshaper", {"preset": "fast", "steps": 60}, "`steps` is 60, but LCM takes at most 50"),
        ("sd15", {"size": (512, 32)}, "too small .* at least 64x64"),
        ("inpainting", {}, "not a text-to-image model"),
    ],
)
def test_unsuitable_model_is_refused_before_it_is_loaded(
    checkpoint, tmp_path, name, settings, cause
):
    directory = shutil.copytree(checkpoint(name), tmp_path / "model")
    (directory / "unet" / "diffusion_pytorch_model.safetensors").write_text("never read")
    with pytest.raises(TropeError, match=cause):
        trope.illustrate(SNOW, model=directory, **settings)


@pytest.mark.parametrize(("has_bfloat16", "expected"), [(True, "bfloat16"), (False, "float32")])
def test_auto_precision_on_a_gpu_is_never_float16_where_that_overflows(
    monkeypatch, has_bfloat16, expected
):
    monkeypatch.setattr(device, "_parse_device", lambda _: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: has_bfloat16)
    resolve = estimates.resolve_image_device
    assert resolve("auto", "auto", families.Z_IMAGE_TURBO).precision == expected
    assert resolve("auto", "auto", families.SDXL).precision == "float16"
    assert resolve("auto", "float16", families.FLUX).precision == "float16"


def test_scene_length_follows_the_text_encoder(create_illustrator):
    assert create_illustrator("sd15", preset="quality").max_scene_words == 30
    assert create_illustrator("klein").max_scene_words == 60
