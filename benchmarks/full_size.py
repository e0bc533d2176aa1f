"""Real architectures at full size with random weights, whose values do not affect timing."""

import diffusers
import torch
import transformers

from tests.support import checkpoint_configs as configs
from tests.support import replicas, tiny

KLEIN_BLOCK_COUNT = 25
KLEIN_TOKEN_COUNT = 4096 + 512
KLEIN_WIDTH = 3072


def create_unet(config=configs.SD15_UNET):
    torch.manual_seed(0)
    return diffusers.UNet2DConditionModel(**config).requires_grad_(False).eval()


def create_vae(config=configs.VAE):
    return diffusers.AutoencoderKL(**config).requires_grad_(False).eval()


def create_text_encoder(config, model_class=transformers.CLIPTextModel):
    return model_class(transformers.CLIPTextConfig(**config, **tiny.get_vocabulary_config()))


def create_sd15():
    """Create SD 1.5 without its safety checker."""
    return tiny.create_sd_pipeline(
        unet=create_unet(),
        vae=create_vae(),
        text_encoder=create_text_encoder(configs.CLIP_L),
        scheduler=replicas.create_scheduler("sd15"),
    )


def create_sdxl():
    projection_class = transformers.CLIPTextModelWithProjection
    return diffusers.StableDiffusionXLPipeline(
        unet=create_unet(configs.SDXL_UNET),
        vae=create_vae(configs.SDXL_VAE),
        text_encoder=create_text_encoder(configs.CLIP_L),
        text_encoder_2=create_text_encoder(configs.CLIP_G, projection_class),
        tokenizer=tiny.create_tokenizer(),
        tokenizer_2=tiny.create_tokenizer(),
        scheduler=replicas.create_scheduler("sdxl"),
    )


def create_klein_block():
    """Create one of FLUX.2 klein 4B's blocks. Both of its kinds do the same arithmetic."""
    from diffusers.models.transformers.transformer_flux2 import Flux2SingleTransformerBlock

    return Flux2SingleTransformerBlock(KLEIN_WIDTH, 24, 128).requires_grad_(False).eval()
