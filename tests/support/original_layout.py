"""The tensor names of SD 1.5 in a single file, from those in diffusers."""

import re

UNET_RESNET_NAMES = {
    "norm1": "in_layers.0",
    "conv1": "in_layers.2",
    "norm2": "out_layers.0",
    "conv2": "out_layers.3",
    "time_emb_proj": "emb_layers.1",
    "conv_shortcut": "skip_connection",
}
UNET_RENAMES = {
    r"time_embedding.linear_(\d)": lambda layer: f"time_embed.{2 * layer - 2}",
    r"conv_in": lambda: "input_blocks.0.0",
    r"conv_norm_out": lambda: "out.0",
    r"conv_out": lambda: "out.2",
    r"down_blocks.(\d).resnets.(\d)": lambda level, layer: (
        f"input_blocks.{3 * level + layer + 1}.0"
    ),
    r"down_blocks.(\d).attentions.(\d)": lambda level, i: f"input_blocks.{3 * level + i + 1}.1",
    r"down_blocks.(\d).downsamplers.0.conv": lambda level: f"input_blocks.{3 * level + 3}.0.op",
    r"mid_block.resnets.(\d)": lambda layer: f"middle_block.{2 * layer}",
    r"mid_block.attentions.0": lambda: "middle_block.1",
    r"up_blocks.(\d).resnets.(\d)": lambda level, layer: f"output_blocks.{3 * level + layer}.0",
    r"up_blocks.(\d).attentions.(\d)": lambda level, layer: f"output_blocks.{3 * level + layer}.1",
    r"up_blocks.0.upsamplers.0": lambda: "output_blocks.2.1",
    r"up_blocks.(\d).upsamplers.0": lambda level: f"output_blocks.{3 * level + 2}.2",
}
VAE_RENAMES = {
    r"down_blocks.(\d).resnets": lambda level: f"down.{level}.block",
    r"down_blocks.(\d).downsamplers.0": lambda level: f"down.{level}.downsample",
    r"up_blocks.(\d).resnets": lambda level: f"up.{3 - level}.block",
    r"up_blocks.(\d).upsamplers.0": lambda level: f"up.{3 - level}.upsample",
    r"mid_block.resnets.(\d)": lambda layer: f"mid.block_{layer + 1}",
    r"mid_block.attentions.0": lambda: "mid.attn_1",
    r"conv_norm_out": lambda: "norm_out",
    r"group_norm": lambda: "norm",
    r"to_out.0": lambda: "proj_out",
    r"to_": lambda: "",
}


def rename_key(key, renames):
    for pattern, get_replacement in renames.items():
        if match := re.search(pattern, key):
            key = key.replace(match[0], get_replacement(*map(int, match.groups())))
    return key


def convert_to_original_layout(pipeline):
    """Return the tensors of "sd15" under the names that they have in a single file."""
    tensors = {}
    for key, value in pipeline.unet.state_dict().items():
        if ".resnets." in key:
            prefix, layer, suffix = key.rsplit(".", 2)
            key = f"{prefix}.{UNET_RESNET_NAMES[layer]}.{suffix}"
        tensors[f"model.diffusion_model.{rename_key(key, UNET_RENAMES)}"] = value
    for key, value in pipeline.vae.state_dict().items():
        tensors[f"first_stage_model.{rename_key(key, VAE_RENAMES)}"] = value
    for key, value in pipeline.text_encoder.state_dict().items():
        tensors[f"cond_stage_model.transformer.text_model.{key}"] = value
    return tensors
