"""Real model architectures, with tiny dimensions and random weights."""

import diffusers
import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

from tests.support.checkpoint_configs import BETAS

HIDDEN_SIZE = 32
SINGLE_TOKEN_WORDS = (
    "a and apple blue empty green hair clip is red snow streets the thick under word"
)


def create_tokenizer():
    """Create CLIP's tokenizer with few merges, so that most words have several tokens."""
    merges = []
    for word in SINGLE_TOKEN_WORDS.split():
        for index in reversed(range(len(word) - 1)):
            merges.append((word[index], f"{word[index + 1 :]}</w>"))
    merges = list(dict.fromkeys(merges))
    characters = sorted(ByteLevel.alphabet())
    final_characters = [f"{character}</w>" for character in characters]
    tokens = [
        *characters,
        *final_characters,
        *map("".join, merges),
        "<|startoftext|>",
        "<|endoftext|>",
    ]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    return transformers.CLIPTokenizer(vocab=vocabulary, merges=merges, model_max_length=77)


def get_vocabulary_config():
    """Return the fields of a text model's configuration that depend on `create_tokenizer`."""
    size = len(create_tokenizer())
    return {"vocab_size": size, "bos_token_id": size - 2, "eos_token_id": size - 1}


def create_text_encoder(model_class=transformers.CLIPTextModel):
    config = transformers.CLIPTextConfig(
        hidden_size=HIDDEN_SIZE,
        projection_dim=HIDDEN_SIZE,
        intermediate_size=HIDDEN_SIZE,
        num_hidden_layers=2,
        num_attention_heads=2,
        **get_vocabulary_config(),
    )
    return model_class(config)


def create_unet(levels="xxx-", **overrides):
    """`levels` has an x for each level with cross-attention: xxx- in SD 1.x, and -xx in SDXL."""
    prefixes = ["CrossAttn" if level == "x" else "" for level in levels]
    config = {
        "sample_size": 8,
        "block_out_channels": (16,) * len(levels),
        "down_block_types": [f"{prefix}DownBlock2D" for prefix in prefixes],
        "up_block_types": [f"{prefix}UpBlock2D" for prefix in reversed(prefixes)],
        "layers_per_block": 1,
        "norm_num_groups": 4,
        "attention_head_dim": 2,
        "cross_attention_dim": HIDDEN_SIZE,
    }
    return sharpen_attention(diffusers.UNet2DConditionModel(**config | overrides))


def sharpen_attention(model):
    for name, weight in model.named_parameters():
        if "attn2.to_q" in name:  # the initial attention is too uniform for binding to matter
            weight.data *= 20
    return model


def create_vae():
    return diffusers.AutoencoderKL(
        block_out_channels=(4,) * 4,
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        norm_num_groups=2,
    )


def create_sd_pipeline(pipeline_class=diffusers.StableDiffusionPipeline, **overrides):
    components = {
        "vae": create_vae(),
        "text_encoder": create_text_encoder(),
        "tokenizer": create_tokenizer(),
        "unet": create_unet(),
        "scheduler": diffusers.PNDMScheduler(**BETAS, skip_prk_steps=True, steps_offset=1),
        "safety_checker": None,
        "feature_extractor": None,
    }
    return pipeline_class(**components | overrides, requires_safety_checker=False)


def create_sdxl_pipeline():
    return diffusers.StableDiffusionXLPipeline(
        vae=create_vae(),
        text_encoder=create_text_encoder(),
        text_encoder_2=create_text_encoder(transformers.CLIPTextModelWithProjection),
        tokenizer=create_tokenizer(),
        tokenizer_2=create_tokenizer(),
        unet=create_unet(
            "-xx",
            cross_attention_dim=2 * HIDDEN_SIZE,
            use_linear_projection=True,
            addition_embed_type="text_time",
            addition_time_embed_dim=8,
            projection_class_embeddings_input_dim=HIDDEN_SIZE + 6 * 8,
        ),
        scheduler=diffusers.EulerDiscreteScheduler(**BETAS, steps_offset=1),
    )


def create_t5_config(hidden_size):
    return transformers.T5Config(
        vocab_size=len(create_tokenizer()),
        decoder_start_token_id=0,
        d_model=hidden_size,
        d_ff=8,
        num_layers=1,
        num_heads=1,
    )


def create_sd3_pipeline():
    transformer = diffusers.SD3Transformer2DModel(
        sample_size=8,
        in_channels=4,
        out_channels=4,
        num_layers=1,
        attention_head_dim=8,
        num_attention_heads=2,
        caption_projection_dim=16,
        joint_attention_dim=2 * HIDDEN_SIZE,
        pooled_projection_dim=2 * HIDDEN_SIZE,
    )
    vae = create_vae()
    vae.register_to_config(shift_factor=0.0)
    return diffusers.StableDiffusion3Pipeline(
        transformer=transformer,
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        vae=vae,
        text_encoder=create_text_encoder(transformers.CLIPTextModelWithProjection),
        tokenizer=create_tokenizer(),
        text_encoder_2=create_text_encoder(transformers.CLIPTextModelWithProjection),
        tokenizer_2=create_tokenizer(),
        text_encoder_3=transformers.T5EncoderModel(create_t5_config(2 * HIDDEN_SIZE)),
        tokenizer_3=create_tokenizer(),
    )


def create_flagging_pipeline():
    """Create a pipeline whose safety checker flags every image."""
    from diffusers.pipelines.stable_diffusion import StableDiffusionSafetyChecker

    vision_config = {
        "hidden_size": 8,
        "num_attention_heads": 1,
        "num_hidden_layers": 1,
        "image_size": 32,
    }
    checker = StableDiffusionSafetyChecker(transformers.CLIPConfig(vision_config=vision_config))
    checker.concept_embeds_weights.data.fill_(-2)
    extractor = transformers.CLIPImageProcessorPil(size=32, crop_size=32)
    return create_sd_pipeline(safety_checker=checker, feature_extractor=extractor)


def create_nan_pipeline():
    """Create a pipeline whose UNet outputs NaN."""
    pipeline = create_sd_pipeline()
    pipeline.unet.conv_out.bias.data.fill_(torch.nan)
    return pipeline


PIPELINES = {
    "sd1": create_sd_pipeline,
    "sd2": lambda: create_sd_pipeline(
        unet=create_unet(use_linear_projection=True),
        scheduler=diffusers.DDIMScheduler(
            **BETAS, prediction_type="v_prediction", clip_sample=False, steps_offset=1
        ),
    ),
    "euler": lambda: create_sd_pipeline(
        scheduler=diffusers.EulerAncestralDiscreteScheduler(**BETAS, steps_offset=1)
    ),
    "dpm": lambda: create_sd_pipeline(
        scheduler=diffusers.DPMSolverMultistepScheduler(**BETAS, steps_offset=1)
    ),
    "lcm": lambda: create_sd_pipeline(
        diffusers.LatentConsistencyModelPipeline,
        unet=create_unet(time_cond_proj_dim=8),
        scheduler=diffusers.LCMScheduler(**BETAS),
    ),
    "sdxl": create_sdxl_pipeline,
    "sd3": create_sd3_pipeline,
    "shallow": lambda: create_sd_pipeline(unet=create_unet("x-")),
    "censored": create_flagging_pipeline,
    "overflowing": create_nan_pipeline,
}


def save_vit(directory, width):
    config = transformers.ViTConfig(
        hidden_size=width, image_size=32, patch_size=8, intermediate_size=32, num_hidden_layers=1
    )
    transformers.ViTModel(config).save_pretrained(directory)
    transformers.ViTImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(directory)


def save_gpt2(directory):
    """Save a GPT-2 that has one token for each byte, and no dropout."""
    tokens = [*sorted(ByteLevel.alphabet()), "<|endoftext|>"]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    transformers.GPT2Tokenizer(vocab=vocabulary, merges=[]).save_pretrained(directory)
    config = transformers.GPT2Config(
        n_embd=64,
        n_layer=2,
        n_head=2,
        n_positions=512,
        resid_pdrop=0.0,
        embd_pdrop=0.0,
        attn_pdrop=0.0,
        vocab_size=len(tokens),
        bos_token_id=256,
        eos_token_id=256,
    )
    transformers.GPT2LMHeadModel(config).save_pretrained(directory)


def save_image_text_model(directory, model_class, processor_class, **overrides):
    tower_config = {
        "hidden_size": HIDDEN_SIZE,
        "intermediate_size": HIDDEN_SIZE,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    config = model_class.config_class(
        text_config=tower_config | get_vocabulary_config(),
        vision_config=tower_config | {"image_size": 16, "patch_size": 8, "initializer_range": 0.02},
        **overrides,
    )
    model_class(config).save_pretrained(directory)
    create_tokenizer().save_pretrained(directory)
    processor_class(size={"height": 16, "width": 16}).save_pretrained(directory)


def save_siglip(directory):
    save_image_text_model(directory, transformers.SiglipModel, transformers.SiglipImageProcessorPil)


def save_blip(directory):
    save_image_text_model(
        directory,
        transformers.BlipForImageTextRetrieval,
        transformers.BlipImageProcessorPil,
        image_text_hidden_size=8,
    )
