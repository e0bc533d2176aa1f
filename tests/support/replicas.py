"""Replicas of real checkpoints: their configurations, with narrow layers and random weights."""

from functools import partial

import diffusers
import transformers
from safetensors.torch import load_file, save_file

from tests.support import checkpoint_configs as configs
from tests.support import tiny

WIDTH = tiny.HIDDEN_SIZE
CHAT_TEMPLATE = "{% for message in messages %}user: {{ message.content }}{% endfor %}"


def create_scheduler(name):
    class_name, config = configs.SCHEDULERS[name]
    return getattr(diffusers, class_name)(**config)


def create_unet(config, **overrides):
    level_count = len(config.get("block_out_channels", range(4)))
    narrow_config = {
        "block_out_channels": (8, 16, 16, 16)[:level_count],
        "layers_per_block": 1,
        "transformer_layers_per_block": 1,
        "norm_num_groups": 4,
        "attention_head_dim": 2,
        "cross_attention_dim": WIDTH,
    }
    model = diffusers.UNet2DConditionModel(**config | narrow_config | overrides)
    return tiny.sharpen_attention(model)


def create_vae(config=configs.VAE, model_class=diffusers.AutoencoderKL, **overrides):
    narrow_config = {"block_out_channels": (4,) * 4, "norm_num_groups": 2, "layers_per_block": 1}
    return model_class(**config | narrow_config | overrides)


def create_sd15():
    checker_parts = tiny.create_flagging_pipeline().components
    checker_parts["safety_checker"].concept_embeds_weights.data.fill_(2)
    checker_parts["safety_checker"].special_care_embeds_weights.data.fill_(2)
    components = {
        "unet": create_unet(configs.SD15_UNET, layers_per_block=2),
        "vae": create_vae(),
        "scheduler": create_scheduler("sd15"),
    }
    return diffusers.StableDiffusionPipeline(**checker_parts | components)


def create_sd(scheduler, config, pipeline_class=diffusers.StableDiffusionPipeline, **overrides):
    unet = create_unet(config, **overrides)
    return tiny.create_sd_pipeline(pipeline_class, unet=unet, scheduler=create_scheduler(scheduler))


def create_sdxl(scheduler, **overrides):
    unet = create_unet(
        configs.SDXL_UNET,
        cross_attention_dim=2 * WIDTH,
        addition_time_embed_dim=8,
        projection_class_embeddings_input_dim=WIDTH + 6 * 8,
        **overrides,
    )
    return diffusers.StableDiffusionXLPipeline(
        vae=create_vae(configs.SDXL_VAE),
        text_encoder=tiny.create_text_encoder(),
        text_encoder_2=tiny.create_text_encoder(transformers.CLIPTextModelWithProjection),
        tokenizer=tiny.create_tokenizer(),
        tokenizer_2=tiny.create_tokenizer(),
        unet=unet,
        scheduler=create_scheduler(scheduler),
    )


def create_language_model(model_class, layer_count=2):
    """Return the `text_encoder` and `tokenizer` of a pipeline that encodes with a chat model."""
    config = model_class.config_class(
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=layer_count,
        num_attention_heads=1,
        num_key_value_heads=1,
        head_dim=8,
        **tiny.get_vocabulary_config(),
    )
    tokenizer = tiny.create_tokenizer()
    tokenizer.chat_template = CHAT_TEMPLATE
    tokenizer.model_max_length = 131072
    return {"text_encoder": model_class(config), "tokenizer": tokenizer}


def create_flux(guidance_embeds):
    transformer = diffusers.FluxTransformer2DModel(
        in_channels=16,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=8,
        num_attention_heads=1,
        joint_attention_dim=8,
        pooled_projection_dim=WIDTH,
        axes_dims_rope=(4, 2, 2),
        guidance_embeds=guidance_embeds,
    )
    return diffusers.FluxPipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=guidance_embeds),
        vae=create_vae(shift_factor=0.1159),
        text_encoder=tiny.create_text_encoder(),
        tokenizer=tiny.create_tokenizer(),
        text_encoder_2=transformers.T5EncoderModel(tiny.create_t5_config(8)),
        tokenizer_2=tiny.create_tokenizer(),
        transformer=transformer,
    )


def create_klein():
    transformer = diffusers.Flux2Transformer2DModel(
        in_channels=16,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=8,
        num_attention_heads=1,
        joint_attention_dim=3 * 8,
        axes_dims_rope=(2, 2, 2, 2),
        guidance_embeds=False,
    )
    return diffusers.Flux2KleinPipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True),
        vae=create_vae(model_class=diffusers.AutoencoderKLFlux2, latent_channels=4),
        transformer=transformer,
        is_distilled=True,
        **create_language_model(transformers.Qwen3ForCausalLM, layer_count=27),  # it reads the 27th
    )


def create_z_image(shift):
    transformer = diffusers.ZImageTransformer2DModel(
        in_channels=4,
        dim=16,
        n_layers=1,
        n_refiner_layers=1,
        n_heads=1,
        n_kv_heads=1,
        cap_feat_dim=8,
        axes_dims=[8, 4, 4],
    )
    for token in (transformer.x_pad_token, transformer.cap_pad_token):
        token.data.zero_()  # they are created uninitialised
    return diffusers.ZImagePipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(shift=shift),
        vae=create_vae(shift_factor=0.1159),
        transformer=transformer,
        **create_language_model(transformers.Qwen3Model),
    )


def create_sana():
    transformer = diffusers.SanaTransformer2DModel(
        sample_size=16,
        in_channels=4,
        out_channels=4,
        num_layers=1,
        num_attention_heads=2,
        attention_head_dim=4,
        num_cross_attention_heads=2,
        cross_attention_head_dim=4,
        cross_attention_dim=8,
        caption_channels=8,
    )
    vae_levels = {"block_out_channels": (4,) * 6, "layers_per_block": (1,) * 6}
    vae_config = {
        f"{part}_{name}": value
        for part in ("encoder", "decoder")
        for name, value in vae_levels.items()
    }
    scheduler = diffusers.DPMSolverMultistepScheduler(
        prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=3.0
    )
    return diffusers.SanaPipeline(
        vae=diffusers.AutoencoderDC(latent_channels=4, **vae_config),
        transformer=transformer,
        scheduler=scheduler,
        **create_language_model(transformers.Gemma2Model),
    )


def create_qwen_image():
    transformer = diffusers.QwenImageTransformer2DModel(
        in_channels=16,
        out_channels=4,
        num_layers=1,
        attention_head_dim=8,
        num_attention_heads=1,
        joint_attention_dim=8,
        axes_dims_rope=(4, 2, 2),
    )
    vae = diffusers.AutoencoderKLQwenImage(
        base_dim=4, z_dim=4, num_res_blocks=1, latents_mean=[0.0] * 4, latents_std=[1.0] * 4
    )
    return diffusers.QwenImagePipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        vae=vae,
        transformer=transformer,
        **create_language_model(transformers.Qwen3Model),
    )


PIPELINES = {
    "sd15": create_sd15,
    "sd21": partial(create_sd, "sd21", configs.SD21_UNET),
    "sd-turbo": partial(create_sd, "sd-turbo", configs.SD21_UNET, sample_size=64),
    "inpainting": partial(create_sd, "sd15", configs.SD15_UNET, in_channels=9),
    "dreamshaper": partial(
        create_sd,
        "lcm",
        configs.SD15_UNET,
        diffusers.LatentConsistencyModelPipeline,
        sample_size=96,
        time_cond_proj_dim=256,
    ),
    "sdxl-base": partial(create_sdxl, "sdxl"),
    "sdxl-turbo": partial(create_sdxl, "sdxl-turbo", sample_size=64),
    "playground": partial(create_sdxl, "playground"),
    "flux-dev": partial(create_flux, guidance_embeds=True),
    "flux-schnell": partial(create_flux, guidance_embeds=False),
    "klein": create_klein,
    "z-image": partial(create_z_image, shift=6.0),
    "z-image-turbo": partial(create_z_image, shift=3.0),
    "sana": create_sana,
    "qwen-image": create_qwen_image,
}


def add_sd15_files(directory):
    """Give a saved "sd15" the other files of the real repository. Only fp16 files are valid."""
    for name in configs.SD15_FILE_SIZES:
        path = directory / name
        if ".fp16." in name:
            tensors = load_file(directory / name.replace(".fp16", ""))
            save_file({key: value.half() for key, value in tensors.items()}, path, {"format": "pt"})
        elif not path.exists():
            path.write_text("unused")
