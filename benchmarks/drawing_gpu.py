"""Time whole images of SD 1.5 and SDXL in float16 on a CUDA GPU, with random weights.

    python -m benchmarks.drawing_gpu sd15 [--compile]

Stock diffusers has the `balanced` preset's scheduler and steps, and no binding. It is timed with
guidance on every step, and with guidance ending where the preset's does.

No GPU has run this script. It has been tested only on the CPU, with narrow models.
"""

import argparse
import tempfile
from functools import partial

import torch
from diffusers import DiffusionPipeline, DPMSolverMultistepScheduler

import trope
from benchmarks import full_size, reference_binding
from benchmarks.drawing import TARGETS, time_median
from benchmarks.report import print_hardware, time_call
from tests.support.illustrations import SNOW
from trope.config import PRESETS, count_leading_steps
from trope.illustration.denoiser import compute_binding_gradient
from trope.illustration.loss import create_loss_weights

MODELS = {"sd15": full_size.create_sd15, "sdxl": full_size.create_sdxl}
PRESET = PRESETS["balanced"]
PAIRS = [("streets", "Empty"), ("snow", "thick")]
CANDIDATE_COUNT = 8
REPEATS = 3


def report_time(label, function):
    first_seconds, _ = time_call(function)
    seconds, _ = time_median(function, REPEATS)
    print(f"| {label} | {seconds:.3f} s | first call {first_seconds:.1f} s |", flush=True)


def end_guidance(pipeline, step, _timestep, tensors):
    """Drop the negative prompt's half of the batch after the preset's last guided step."""
    if step + 1 != count_leading_steps(PRESET.guided_fraction, PRESET.steps):
        return tensors
    pipeline._guidance_scale = 0
    return {name: value[-1:] for name, value in tensors.items()}


def time_stock_diffusers(directory, device, dtype, use_compile):
    pipeline = DiffusionPipeline.from_pretrained(directory, dtype=dtype).to(device)
    pipeline.scheduler = DPMSolverMultistepScheduler.from_config(pipeline.scheduler.config)
    pipeline.set_progress_bar_config(disable=True)
    generate = partial(
        pipeline,
        f"{SNOW.scene} {SNOW.grounding}",
        negative_prompt="blanket",
        num_inference_steps=PRESET.steps,
        guidance_scale=PRESET.guidance,
    )
    tensor_names = ["prompt_embeds"]
    if hasattr(pipeline, "text_encoder_2"):
        tensor_names += ["add_text_embeds", "add_time_ids"]
    report_time("stock diffusers", generate)
    report_time(
        "stock diffusers, the preset's guidance",
        partial(
            generate,
            callback_on_step_end=end_guidance,
            callback_on_step_end_tensor_inputs=tensor_names,
        ),
    )
    if use_compile:
        unet = pipeline.unet.to(memory_format=torch.channels_last)
        pipeline.unet = torch.compile(unet, mode="reduce-overhead")
        report_time("stock diffusers, torch.compile", generate)


def time_trope(directory, device, precision):
    illustrator = trope.Illustrator.from_pretrained(directory, device=device, precision=precision)
    generate = partial(illustrator.load().generate_candidates, SNOW, pairs=PAIRS, rank=False)
    seeds = range(CANDIDATE_COUNT)
    report_time("trope", partial(generate, [0]))
    report_time("trope, no binding", partial(generate, [0], binding=False))
    report_time(f"trope, {CANDIDATE_COUNT} candidates", partial(generate, seeds))


def compare_gradients(pipeline, dtype):
    """Print the cosine between trope's gradient in `dtype` and a plain script's in float32."""
    unet = pipeline.unet
    side = unet.config.sample_size

    def create_inputs(input_dtype):
        torch.manual_seed(0)
        embeddings = torch.randn(1, 77, unet.config.cross_attention_dim).to(input_dtype)
        arguments = {"encoder_hidden_states": embeddings}
        if unet.config.addition_embed_type:
            pooled = torch.randn(1, pipeline.text_encoder_2.config.projection_dim).to(input_dtype)
            time_ids = torch.tensor([[8.0 * side, 8 * side, 0, 0, 8 * side, 8 * side]])
            arguments["added_cond_kwargs"] = {"text_embeds": pooled, "time_ids": time_ids}
        weights = create_loss_weights(TARGETS, 77, unet.device)
        latent = torch.randn(1, 4, side, side)
        return unet.to(input_dtype), latent, torch.tensor(801), arguments, weights

    expected = reference_binding.compute_binding_gradient(*create_inputs(torch.float32))
    actual = compute_binding_gradient(*create_inputs(dtype))
    cosine = torch.cosine_similarity(actual.flatten(), expected.flatten(), dim=0)
    print(f"The cosine between the {dtype} and float32 gradients is {cosine:.4f}.", flush=True)


def run_benchmark(model, device, precision, use_compile):
    print_hardware()
    dtype = getattr(torch, precision)
    with tempfile.TemporaryDirectory() as directory:
        with torch.device(device):
            pipeline = MODELS[model]()
            compare_gradients(pipeline, dtype)
        pipeline.to(dtype=dtype).save_pretrained(directory)
        del pipeline
        time_trope(directory, device, precision)
        time_stock_diffusers(directory, device, dtype, use_compile)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--precision", default="float16")
    parser.add_argument("--compile", action="store_true", dest="use_compile")
    run_benchmark(**vars(parser.parse_args()))
