"""Train the test bed: a tiny text-conditioned UNet that generates two colored shapes.

    python -m benchmarks.testbed.train build/testbed

As in Stable Diffusion, the text encoder is a frozen causal CLIP (here with random weights) and
the noise schedule is SD 1.5's. The UNet operates on pixels, so there is no decoder to train.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from diffusers import DDPMScheduler, PNDMScheduler, UNet2DConditionModel
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from transformers import CLIPTextConfig, CLIPTextModel

from benchmarks.testbed import shapes

VOCABULARY = ["<start>", "<end>", "a", "and", *shapes.COLORS, *shapes.SHAPES]
SEQUENCE_LENGTH = 9
HIDDEN_SIZE = 64
BATCH_SIZE = 64
CAPTION_DROPOUT = 0.1
NOISE_SCHEDULE = {
    "beta_start": 0.00085,
    "beta_end": 0.012,
    "beta_schedule": "scaled_linear",
    "prediction_type": "v_prediction",
}


@torch.no_grad()
def encode_captions(text_encoder, captions):
    token_ids = []
    for caption in captions:
        tokens = ["<start>", *caption.split()]
        tokens += ["<end>"] * (SEQUENCE_LENGTH - len(tokens))
        token_ids.append([VOCABULARY.index(token) for token in tokens])
    return text_encoder(torch.tensor(token_ids)).last_hidden_state


def create_models():
    config = CLIPTextConfig(
        vocab_size=len(VOCABULARY),
        hidden_size=HIDDEN_SIZE,
        intermediate_size=2 * HIDDEN_SIZE,
        num_hidden_layers=2,
        num_attention_heads=4,
        max_position_embeddings=SEQUENCE_LENGTH,
        bos_token_id=0,
        eos_token_id=1,
        initializer_factor=0.3,
    )
    unet = UNet2DConditionModel(
        sample_size=shapes.IMAGE_SIZE,
        in_channels=3,
        out_channels=3,
        block_out_channels=(32, 48, 96),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D", "UpBlock2D"),
        cross_attention_dim=HIDDEN_SIZE,
        attention_head_dim=4,
        norm_num_groups=8,
    )
    return CLIPTextModel(config).eval(), unet.to(memory_format=torch.channels_last)


def compute_batch_loss(unet, noise_scheduler, caption_embeddings, rng):
    """Sample a batch of scenes, and return its v-prediction loss."""
    scene_indices = rng.integers(len(shapes.SCENES), size=BATCH_SIZE)
    images = np.stack([shapes.render_scene(shapes.SCENES[index], rng) for index in scene_indices])
    images = torch.from_numpy(images).to(unet.device)
    # The last embedding is the empty caption's, which classifier-free guidance needs.
    caption_indices = np.where(rng.random(BATCH_SIZE) < CAPTION_DROPOUT, -1, scene_indices)
    # The caption matters only at high noise levels, so those are sampled more often.
    timesteps = (torch.rand(BATCH_SIZE).sqrt() * 1000).long().to(unet.device)
    noise = torch.randn_like(images)
    noisy_images = noise_scheduler.add_noise(images, noise, timesteps)
    prediction = unet(noisy_images, timesteps, caption_embeddings[caption_indices]).sample
    velocity = noise_scheduler.get_velocity(images, noise, timesteps)
    return torch.nn.functional.mse_loss(prediction, velocity)


def train_testbed(directory, steps, device):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    text_encoder, unet = create_models()
    captions = [*map(shapes.format_caption, shapes.SCENES), ""]
    caption_embeddings = encode_captions(text_encoder, captions).to(device)
    unet.to(device)
    noise_scheduler = DDPMScheduler(**NOISE_SCHEDULE)
    ema_model = AveragedModel(unet, multi_avg_fn=get_ema_multi_avg_fn(0.99))
    optimizer = torch.optim.AdamW(unet.parameters(), 1e-3, fused=True)
    lr_scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 1.5e-3, total_steps=steps, pct_start=0.05
    )
    start_time = time.monotonic()
    for step in range(steps):
        loss = compute_batch_loss(unet, noise_scheduler, caption_embeddings, rng)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(unet.parameters(), 1.0)
        optimizer.step()
        lr_scheduler.step()
        ema_model.update_parameters(unet)
        if step % 100 == 0 or step == steps - 1:
            print(f"{step} loss {loss:.4f} {time.monotonic() - start_time:.0f} s", flush=True)
    ema_model.module.to(memory_format=torch.contiguous_format).save_pretrained(directory / "unet")
    text_encoder.save_pretrained(directory / "text_encoder")
    scheduler = PNDMScheduler(**NOISE_SCHEDULE, skip_prk_steps=True, steps_offset=1)
    scheduler.save_pretrained(directory / "scheduler")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--device", default="cpu")
    train_testbed(**vars(parser.parse_args()))
