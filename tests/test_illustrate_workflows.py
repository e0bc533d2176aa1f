"""Candidates, figures, judges and jobs: what `illustrate` computes, and how often."""

from dataclasses import replace

import pytest
import torch
from diffusers import DiffusionPipeline
from PIL import Image

import trope
from tests.support import replicas
from tests.support.binding import WEIGHTS, create_step_inputs
from tests.support.illustrations import SNOW, compute_max_difference, has_same_pixels
from tests.support.judging import create_vision_script
from tests.support.server import ScriptedServer, create_chat_reply
from tests.support.tables import read_rows, write_table
from tests.test_reading import GOOD, TEXT
from trope import TropeError, progress
from trope.config import PRESETS
from trope.illustration import denoiser, estimates, sampler, steering
from trope.illustration.checkpoint import Checkpoint
from trope.models.device import resolve_device


@pytest.fixture
def options(checkpoint, parser):
    return {"model": checkpoint("sd1"), "parser": parser, "steps": 1, "precision": "float32"}


@pytest.fixture
def batch_sizes(monkeypatch):
    """The number of images in each run of the sampler."""
    sizes = []
    denoise = steering.denoise

    def record_batch(unet, scheduler, noise, *arguments, **keywords):
        sizes.append(len(noise))
        return denoise(unet, scheduler, noise, *arguments, **keywords)

    monkeypatch.setattr(steering, "denoise", record_batch)
    return sizes


def load_illustrator(directory, parser, preset="balanced"):
    pipeline = DiffusionPipeline.from_pretrained(directory)
    return trope.Illustrator(pipeline, parser=parser, preset=preset), pipeline


@pytest.mark.parametrize("family", ["sd1", "euler", "sdxl", "lcm", "flux-schnell"])
def test_seed_gives_the_same_image_alone_and_in_a_batch(checkpoint, parser, family):
    illustrator, pipeline = load_illustrator(checkpoint(family), parser, "paper")
    settings = {"steps": 2, "size": (64, 128), "record_attention": True}
    batch_lengths = []
    model = pipeline.components.get("unet") or pipeline.transformer
    model.register_forward_hook(lambda _, __, output: batch_lengths.append(len(output[0])))
    first, second = illustrator.generate_candidates(SNOW, [4, 9], rank=False, **settings)
    assert set(batch_lengths) == ({2} if family in ("lcm", "flux-schnell") else {4})
    alone = illustrator.generate(SNOW, seed=9, **settings)
    assert second == alone
    assert compute_max_difference(second, alone) <= 1 < compute_max_difference(first, alone)
    if alone.binding:
        assert second.attention.maps == pytest.approx(alone.attention.maps, abs=1e-3)


@pytest.mark.parametrize("name", ["sd15", "sd21", "sdxl", "sdxl-turbo", "lcm", "playground"])
@pytest.mark.parametrize("preset", ["paper", "balanced"])
def test_no_step_waits_for_the_device(name, preset):
    """The meta device rejects operands on the CPU as a GPU does, and any read of a value."""

    class IdentityDenoiser:
        dtype = torch.float32

        def predict_noise(self, latent, timestep, _):
            assert timestep.device == latent.device
            return latent

    schedule = replace(PRESETS[preset], steps=3)
    scheduler = sampler.create_scheduler(replicas.create_scheduler(name), schedule)
    noise = torch.empty(1, 4, 2, 2, device="meta")
    reports = []
    with (
        progress.use_listener(lambda *report: reports.append(report)),
        pytest.raises(NotImplementedError, match="meta"),  # the check for NaN, after the last step
    ):
        sampler.denoise(IdentityDenoiser(), scheduler, noise, schedule, None, [torch.Generator()])
    assert reports[-1][1] == len(scheduler.timesteps)


def test_batch_is_halved_when_memory_runs_out(checkpoint, parser, batch_sizes):
    illustrator, pipeline = load_illustrator(checkpoint("sd1"), parser)
    max_batch_length = 4

    def limit_memory(_, inputs):
        if len(inputs[0]) > max_batch_length:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")

    pipeline.unet.register_forward_pre_hook(limit_memory)
    results = illustrator.generate_candidates(SNOW, range(4), steps=1, rank=False)
    assert ([result.seed for result in results], batch_sizes) == ([0, 1, 2, 3], [4, 2, 2])
    max_batch_length = 0
    with pytest.raises(TropeError, match=r"memory.*`offload=True`.*`size`.*`binding=False`"):
        illustrator.generate(SNOW, steps=1)


def test_flagged_candidate_is_left_out(checkpoint, parser, monkeypatch):
    illustrator, _ = load_illustrator(checkpoint("censored"), parser)
    flags = iter([True, False])
    monkeypatch.setattr(
        "diffusers.StableDiffusionPipeline.run_safety_checker", lambda *_: (None, [next(flags)])
    )
    (result,) = illustrator.generate_candidates(SNOW, [7, 8], steps=1, rank=False)
    assert result.seed == 8
    assert result.notes == ("The safety checker blocked the candidate with seed 7.",)


def test_figures_do_not_generate_any_image_twice(options, batch_sizes, tmp_path, monkeypatch):
    panels = []

    def record_panels(*illustrations):
        panels.append(illustrations)
        return Image.new("RGB", (8, 8))

    for name in ("plot_attention_maps", "plot_comparison_sheet"):
        monkeypatch.setattr(f"trope.illustration.figures.{name}", record_panels)
    result = trope.illustrate(SNOW, tmp_path, maps=True, sheet=True, size=(128, 64), **options)
    assert len(batch_sizes) == 3  # the image, the scene without binding, and the raw metaphor
    (bound, unbound), (raw, scene, sheet_bound) = panels
    assert bound.picture is sheet_bound.picture is result.picture
    assert unbound is scene
    assert (raw.prompt, unbound.binding) == (SNOW.text, False)
    assert bound.attention.maps.shape == (1, 2 * len(result.pairs), 2, 4)
    assert has_same_pixels(result, trope.illustrate(SNOW, size=(128, 64), **options))


def test_job_reads_a_sentence_once_for_all_seeds(options, server, tmp_path):
    server.script = [create_chat_reply(GOOD)]
    reader = trope.Chat("scripted", server.url)
    output = tmp_path / "out.csv"
    summary = trope.batch("illustrate", [TEXT], output, seeds=range(3), reader=reader, **options)
    assert (summary.rows, summary.failed, len(server.requests)) == (3, 0, 1)


def test_job_draws_the_scenes_of_an_edited_table(options, tmp_path):
    rows = [(TEXT, SNOW.grounding, scene, "kept") for scene in ("A red apple.", "A green apple.")]
    table = write_table(tmp_path / "readings.csv", "text,grounding,scene,remark", rows)
    trope.batch("illustrate", [table], tmp_path / "out.csv", **options)
    first, second = read_rows(tmp_path / "out.csv")
    assert (first["scene"], second["prompt"]) == (rows[0][2], f"{rows[1][2]} {SNOW.grounding}")
    assert (first["remark"], "input_scene" in first) == ("kept", False)
    assert first["image"] != second["image"]


def test_fusion_has_no_negative_prompt(options):
    scene = "A blanket made of snow."
    result = trope.illustrate(SNOW, scene=scene, composition="fusion", **options)
    assert (result.composition, result.negative_prompt) == ("fusion", "")


def test_command_retries_with_a_new_scene(options, server, command, tmp_path, batch_sizes):
    new_scene = "Rooftops and parked cars buried under deep snow at dawn."
    server.script = [create_chat_reply(GOOD), create_chat_reply(GOOD | {"scene": new_scene})]
    flags = [item for name, value in options.items() for item in (f"--{name}", value)]
    with ScriptedServer() as vision_server:
        vision_server.script = [
            create_vision_script(GOOD["grounding"], lambda _: ["tenor"] * (len(batch_sizes) == 1))
        ]
        result = command(
            *("illustrate", TEXT, "-o", tmp_path, "--candidates", 2, "--retries", 2, *flags),
            *("--reader", "scripted", "--reader-url", server.url),
            *("--vision-model", "eyes", "--vision-url", vision_server.url),
        )
    stored = trope.Illustration.open(*tmp_path.glob("*.png"))
    assert (stored.scene, stored.judge, stored.passed) == (new_scene, "eyes", True)
    assert batch_sizes == [2, 2]
    assert stored.reasons[0] in result.out


def test_long_drawing_is_announced_once_with_the_faster_preset(
    checkpoint, parser, monkeypatch, caplog
):
    illustrator = trope.Illustrator.from_pretrained(checkpoint("sd1"), parser=parser, device="cpu")
    illustrator.generate(SNOW, steps=1)
    assert not caplog.messages

    # With these sizes, one step and the decoding at 64x64 take 600 seconds and `fast` 70.
    size = estimates.ModelSize(denoiser_flops=0, vae_flops=64 * 600e11)
    monkeypatch.setattr(estimates, "_measure_size", lambda _: size)
    monkeypatch.setattr(estimates, "measure_model_rate", lambda _: 1e11)
    monkeypatch.setattr(Checkpoint, "encode_prompts", lambda *_: 1 / 0)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):  # the notice precedes the first computation
            illustrator.generate(SNOW, steps=1)
    assert caplog.messages == [
        "An image takes about 10 minutes on this CPU."
        ' With its own model, `preset="fast"` takes about 70 seconds.'
    ]


def test_presets_are_assessed_against_the_memory(monkeypatch):
    memory = estimates.psutil.virtual_memory()._replace(total=16e9)
    monkeypatch.setattr(estimates.psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(estimates, "resolve_device", lambda *_: resolve_device("cpu", "float32"))
    fits = {fit.preset: fit for fit in estimates.assess_presets()}
    assert [name for name, fit in fits.items() if not fit.fits] == ["quality"]
    assert fits["fast"].seconds < fits["paper"].seconds


def test_float16_gradient_does_not_underflow():
    unet, latent, timestep, conditioning = create_step_inputs(latent_size=(16, 16))
    weights = WEIGHTS._replace(laplacian=WEIGHTS.laplacian * 1e-5)
    expected = denoiser.compute_binding_gradient(unet, latent, timestep, conditioning, weights)
    conditioning = {name: value.half() for name, value in conditioning.items()}
    actual = denoiser.compute_binding_gradient(unet.half(), latent, timestep, conditioning, weights)
    assert torch.cosine_similarity(actual.flatten(), expected.flatten(), dim=0) > 0.99


def test_kept_vehicle_is_inferred_for_a_version_1_file(options, tmp_path, monkeypatch):
    for keep_vehicle in (False, True):
        illustration = trope.illustrate(SNOW, keep_vehicle=keep_vehicle, **options)
        with monkeypatch.context() as patch:
            patch.setattr("trope.illustration.record.FORMAT_VERSION", 1)
            path = tmp_path / f"{keep_vehicle}.png"
            replace(illustration, keep_vehicle=False).save(path)
        assert trope.Illustration.open(path).keep_vehicle == keep_vehicle
