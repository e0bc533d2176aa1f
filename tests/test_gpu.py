"""Tests that need a CUDA GPU. The other tests also use one if it is present."""

import numpy as np
import pytest
import torch
from diffusers import DiffusionPipeline

import trope
from benchmarks import reference_binding
from tests.support import tiny
from tests.support.binding import TARGETS, TOKEN_COUNT, WEIGHTS, create_step_inputs
from tests.support.illustrations import APPLES, SNOW, get_pixels
from trope.illustration.denoiser import compute_binding_gradient
from trope.illustration.loss import create_loss_weights
from trope.models.encoders import create_image_encoder
from trope.models.spec import EncoderSpec

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def compute_mean_difference(first, second):
    return np.abs(get_pixels(first) - get_pixels(second)).mean()


@pytest.mark.parametrize("precision", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("family", ["sd1", "sd2", "sdxl", "lcm"])
def test_gpu_image_matches_the_cpu_image(checkpoint, parser, family, precision):
    settings = {"steps": 4, "size": (128, 128)}
    options = {"model": checkpoint(family), "parser": parser, **settings}
    expected, other_seed = trope.illustrate(
        SNOW, seed=[0, 1], device="cpu", precision="float32", **options
    )
    tolerance = compute_mean_difference(other_seed, expected) / 4
    for offload in (False, True):
        actual = trope.illustrate(
            SNOW, device="cuda", precision=precision, offload=offload, **options
        )
        assert (actual.binding, actual.device, actual.precision) == (True, "cuda", precision)
        assert compute_mean_difference(actual, expected) < tolerance

    pipeline = DiffusionPipeline.from_pretrained(
        checkpoint(family), dtype=getattr(torch, precision)
    )
    pipeline.enable_model_cpu_offload()
    actual = trope.Illustrator(pipeline, parser=parser).generate(SNOW, **settings)
    assert (actual.binding, actual.device, actual.precision) == (True, "cuda:0", precision)
    assert compute_mean_difference(actual, expected) < tolerance


@pytest.mark.parametrize("family", ["sd1", "sdxl", "lcm"])
def test_image_is_independent_of_its_batch_and_of_earlier_calls(checkpoint, parser, family):
    illustrator = trope.Illustrator.from_pretrained(checkpoint(family), parser=parser)
    settings = {"steps": 4, "size": (128, 128)}
    expected = illustrator.generate(SNOW, seed=1, **settings)
    for size in ((128, 128), (64, 128), (128, 64)):
        illustrator.generate(APPLES, steps=4, size=size)
    other_seed, batched = illustrator.generate_candidates(SNOW, [0, 1], rank=False, **settings)
    tolerance = compute_mean_difference(other_seed, expected) / 10
    assert compute_mean_difference(batched, expected) < tolerance
    repeated = illustrator.generate(SNOW, seed=1, **settings)
    assert compute_mean_difference(repeated, expected) < tolerance


@pytest.mark.parametrize("family", ["flux-schnell", "klein", "z-image-turbo", "sana"])
def test_auto_precision_is_bfloat16_for_the_families_that_need_it(checkpoint, family):
    illustration = trope.illustrate(SNOW, model=checkpoint(family), size=(64, 64), steps=2)
    expected = "bfloat16" if torch.cuda.is_bf16_supported(False) else "float32"
    assert (illustration.device, illustration.precision) == ("cuda", expected)


def test_out_of_memory_is_one_line_and_the_next_call_works(checkpoint, parser):
    illustrator = trope.Illustrator.from_pretrained(checkpoint("sd1"), parser=parser).load()
    torch.cuda.empty_cache()
    limit = torch.cuda.memory_reserved() + 2**27
    torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(trope.TropeError, match=r"out of memory.*`binding=False`"):
            illustrator.generate(SNOW, steps=1, size=(2048, 2048))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert illustrator.generate(SNOW, steps=1).binding


def test_float16_gradient_matches_float32():
    unet, latent, timestep, conditioning = create_step_inputs()
    expected = reference_binding.compute_binding_gradient(
        unet, latent, timestep, conditioning, WEIGHTS
    )
    weights = create_loss_weights(TARGETS, TOKEN_COUNT, "cuda")
    conditioning = {name: value.cuda().half() for name, value in conditioning.items()}
    actual = compute_binding_gradient(
        unet.cuda().half(), latent.cuda(), timestep.cuda(), conditioning, weights
    )
    assert (actual.cpu() - expected).norm() < 0.05 * expected.norm()


def test_gpu_embeddings_match_the_cpu_embeddings(tmp_path):
    tiny.save_vit(tmp_path, width=384)
    images = list(np.random.default_rng(0).integers(256, size=(3, 40, 40, 3), dtype=np.uint8))
    spec = EncoderSpec(str(tmp_path), ("mean",))
    expected = create_image_encoder(spec, "cpu", "float32").encode(images)
    assert create_image_encoder(spec, "cuda").encode(images) == pytest.approx(expected, abs=0.01)
