"""A loaded diffusers pipeline, and the steps before and after denoising."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from trope import progress
from trope.config import Preset
from trope.errors import SafetyCheckerError, TropeError
from trope.illustration.denoiser import Conditioning
from trope.illustration.description import ModelDescription
from trope.illustration.families import SDXL_PIPELINE
from trope.illustration.sampler import require_finite
from trope.models import kernels
from trope.models.device import DeviceConfig

# Indices into the result of `encode_prompt`. SDXL's pooled embeddings follow, in the same order.
PROMPT_INDEX, NEGATIVE_PROMPT_INDEX, POOLED_OFFSET = 0, 1, 2


@dataclass(frozen=True)
class Checkpoint:
    """A pipeline, with everything that depends on its model family.

    Attributes:
        pipeline: a diffusers text-to-image pipeline.
        description: its name and configuration.
        device_config: the pipeline's execution device and precision.
        is_owned: whether trope loaded the pipeline, and so may change its memory format.
        announced_flops: the amounts of work whose time was logged, so that none is repeated.
    """

    pipeline: Any
    description: ModelDescription
    device_config: DeviceConfig
    is_owned: bool
    announced_flops: set[float] = field(default_factory=set)

    @property
    def name(self) -> str:
        """The model's name, for records and error messages."""
        return self.description.name

    @property
    def is_sdxl(self) -> bool:
        """Whether the pipeline is Stable Diffusion XL."""
        return type(self.pipeline).__name__ == SDXL_PIPELINE

    @contextmanager
    def prepare_inference(self, use_fast_kernels: bool) -> Iterator[None]:
        """Configure the UNet and the VAE for sampling, for the duration of the context.

        Args:
            use_fast_kernels: these round differently, so pass False to match stock diffusers.
        """
        models = (self.pipeline.unet, self.pipeline.vae)
        if self.is_owned:
            for model in models:
                self._configure_owned_model(model, use_fast_kernels)
        with ExitStack() as stack:
            stack.callback(self.pipeline.maybe_free_model_hooks)
            stack.enter_context(torch.no_grad())
            if use_fast_kernels:
                # Otherwise binding keeps activations for the weights. Freezing changes kernels too.
                for model in () if self.is_owned else models:
                    stack.enter_context(_freeze_parameters(model))
                stack.enter_context(kernels.use_fast_linear(self.device_config))
                # With any other memory format, it would copy the weights on every call.
                if _is_channels_last(self.pipeline.unet):
                    stack.enter_context(kernels.use_fast_convolution(self.device_config))
            yield

    def _configure_owned_model(self, model: Any, use_fast_kernels: bool) -> None:
        """Set the gradients and the memory format, which then last until the next change."""
        is_frozen = not next(model.parameters()).requires_grad
        if is_frozen == use_fast_kernels:
            return
        model.requires_grad_(not use_fast_kernels)
        if self.device_config.device.type != "mps":
            memory_format = torch.channels_last if use_fast_kernels else torch.contiguous_format
            model.to(memory_format=memory_format)

    def sample_noise(self, size: tuple[int, int], generators: Sequence[torch.Generator]) -> Tensor:
        """Sample an initial latent for an image of (width, height) from each CPU generator."""
        width, height = (side // self.pipeline.vae_scale_factor for side in size)
        shape = (self.pipeline.unet.config.in_channels, height, width)
        noise = [torch.randn(shape, generator=item, dtype=torch.float32) for item in generators]
        return torch.stack(noise).to(self.device_config.device)

    def encode_prompts(
        self, prompt: str, negative_prompt: str, size: tuple[int, int], preset: Preset
    ) -> Conditioning:
        """Run the text encoders, and build the UNet's keyword arguments."""
        use_classifier_free_guidance = preset.guided_fraction > 0
        embeddings = self.pipeline.encode_prompt(
            prompt=prompt,
            negative_prompt=negative_prompt or None,
            device=self.device_config.device,
            num_images_per_prompt=1,
            do_classifier_free_guidance=use_classifier_free_guidance,
        )
        prompt_arguments = self._build_unet_arguments(embeddings, [PROMPT_INDEX], size, preset)
        if not use_classifier_free_guidance:
            return Conditioning(prompt_arguments, None)
        indices = [NEGATIVE_PROMPT_INDEX, PROMPT_INDEX]
        batch_arguments = self._build_unet_arguments(embeddings, indices, size, preset)
        return Conditioning(prompt_arguments, batch_arguments)

    def send_preview(self, clean_latent: Tensor) -> None:
        """Decode an estimate at half size, for a quarter of the cost, and report it."""
        small_latent = functional.avg_pool2d(clean_latent, 2, ceil_mode=True)
        with suppress(TropeError):  # an estimate that is flagged or not finite is skipped
            progress.send_preview(self.decode_latent(small_latent))

    def decode_latent(self, latent: Tensor) -> Image.Image:
        """Run the VAE's decoder, the safety checker and the watermarker.

        Raises:
            SafetyCheckerError: the safety checker flagged the image.
            TropeError: the decoder's output is not finite.
        """
        pipeline = self.pipeline
        with self._upcast_vae():
            vae_dtype = pipeline.vae.dtype
            pixels = pipeline.vae.decode(self._unscale_latent(latent).to(vae_dtype)).sample.float()
        require_finite(pixels, "The VAE output", vae_dtype)
        if getattr(pipeline, "safety_checker", None):
            _, flags = pipeline.run_safety_checker(pixels, pixels.device, self.device_config.dtype)
            if any(flags):
                raise SafetyCheckerError
        if getattr(pipeline, "watermark", None):
            pixels = pipeline.watermark.apply_watermark(pixels)
        return pipeline.image_processor.postprocess(pixels)[0]

    def needs_vae_upcast(self) -> bool:
        """Return whether the VAE is in float16, in which SDXL's overflows."""
        if not self.is_sdxl:
            return False
        return self.pipeline.vae.dtype == torch.float16 and self.pipeline.vae.config.force_upcast

    @contextmanager
    def _upcast_vae(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self.needs_vae_upcast():
                stack.callback(self.pipeline.vae.half)
                self.pipeline.vae.float()
            yield

    def _unscale_latent(self, latent: Tensor) -> Tensor:
        config = self.pipeline.vae.config
        if self.is_sdxl and config.latents_mean and config.latents_std:
            mean = latent.new_tensor(config.latents_mean)[:, None, None]
            deviation = latent.new_tensor(config.latents_std)[:, None, None]
            return latent * deviation / config.scaling_factor + mean
        return latent / config.scaling_factor

    def _build_unet_arguments(
        self,
        embeddings: tuple[Tensor, ...],
        indices: list[int],
        size: tuple[int, int],
        preset: Preset,
    ) -> dict[str, Any]:
        device = self.device_config.device
        hidden_states = torch.cat([embeddings[index] for index in indices])
        arguments: dict[str, Any] = {"encoder_hidden_states": hidden_states}
        if self.is_sdxl:
            width, height = size
            time_ids = [height, width, 0, 0, height, width]  # original size, crop, target size
            arguments["added_cond_kwargs"] = {
                "text_embeds": torch.cat([embeddings[POOLED_OFFSET + index] for index in indices]),
                "time_ids": torch.tensor([time_ids] * len(indices), device=device).float(),
            }
        embedding_size = self.pipeline.unet.config.time_cond_proj_dim
        if embedding_size:
            scale = torch.tensor([preset.guidance - 1])
            embedding = self.pipeline.get_guidance_scale_embedding(scale, embedding_size)
            arguments["timestep_cond"] = embedding.to(device, self.device_config.dtype)
        return arguments


@contextmanager
def _freeze_parameters(model: torch.nn.Module) -> Iterator[None]:
    trainable_parameters = [weight for weight in model.parameters() if weight.requires_grad]
    model.requires_grad_(False)
    try:
        yield
    finally:
        for weight in trainable_parameters:
            weight.requires_grad_(True)


def _is_channels_last(unet: Any) -> bool:
    return unet.conv_in.weight.is_contiguous(memory_format=torch.channels_last)
