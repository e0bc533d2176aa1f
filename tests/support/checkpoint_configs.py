"""Values from the hub repositories of real checkpoints, where they differ from the defaults."""

BETAS = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
SCHEDULE = BETAS | {"steps_offset": 1}
DDIM_SCHEDULE = SCHEDULE | {"set_alpha_to_one": False}
VAE = {
    "block_out_channels": (128, 256, 512, 512),
    "down_block_types": ("DownEncoderBlock2D",) * 4,
    "up_block_types": ("UpDecoderBlock2D",) * 4,
    "layers_per_block": 2,
    "sample_size": 512,
}
SDXL_VAE = VAE | {"sample_size": 1024, "scaling_factor": 0.13025, "force_upcast": True}

SD15_UNET = {"sample_size": 64, "cross_attention_dim": 768, "attention_head_dim": 8}
SD21_UNET = {
    "sample_size": 96,
    "cross_attention_dim": 1024,
    "attention_head_dim": (5, 10, 20, 20),
    "use_linear_projection": True,
    "upcast_attention": True,
}
SDXL_UNET = {
    "sample_size": 128,
    "block_out_channels": (320, 640, 1280),
    "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
    "up_block_types": ("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
    "transformer_layers_per_block": (1, 2, 10),
    "cross_attention_dim": 2048,
    "attention_head_dim": (5, 10, 20),
    "use_linear_projection": True,
    "addition_embed_type": "text_time",
    "addition_time_embed_dim": 256,
    "projection_class_embeddings_input_dim": 2816,
}
CLIP_L = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "projection_dim": 768,
}
CLIP_G = {
    "hidden_size": 1280,
    "intermediate_size": 5120,
    "num_hidden_layers": 32,
    "num_attention_heads": 20,
    "projection_dim": 1280,
    "hidden_act": "gelu",
}

SCHEDULERS = {
    "sd15": ("PNDMScheduler", DDIM_SCHEDULE | {"skip_prk_steps": True}),
    "sd21": (
        "DDIMScheduler",
        DDIM_SCHEDULE | {"clip_sample": False, "prediction_type": "v_prediction"},
    ),
    "sdxl": ("EulerDiscreteScheduler", SCHEDULE | {"timestep_spacing": "leading"}),
    "sdxl-turbo": ("EulerAncestralDiscreteScheduler", SCHEDULE | {"timestep_spacing": "trailing"}),
    "sd-turbo": ("EulerDiscreteScheduler", SCHEDULE | {"timestep_spacing": "trailing"}),
    "lcm": ("LCMScheduler", BETAS),
    "playground": ("EDMDPMSolverMultistepScheduler", {}),
}

SD15_FILE_SIZES = {
    "safety_checker/model.fp16.safetensors": 608018440,
    "safety_checker/model.safetensors": 1215981830,
    "safety_checker/pytorch_model.bin": 1216061799,
    "text_encoder/model.fp16.safetensors": 246144864,
    "text_encoder/model.safetensors": 492265874,
    "text_encoder/pytorch_model.bin": 492305335,
    "unet/diffusion_pytorch_model.bin": 3438354725,
    "unet/diffusion_pytorch_model.fp16.safetensors": 1719125304,
    "unet/diffusion_pytorch_model.non_ema.safetensors": 3438167536,
    "unet/diffusion_pytorch_model.safetensors": 3438167540,
    "v1-5-pruned-emaonly.safetensors": 4265146304,
    "vae/diffusion_pytorch_model.bin": 334707217,
    "vae/diffusion_pytorch_model.fp16.safetensors": 167335342,
    "vae/diffusion_pytorch_model.safetensors": 334643276,
}
