"""The diffusion energy (the paper's Eq. 2), for pixel and latent models."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from focal_ros.arrays import Floats, Rgb
from focal_ros.energy.diffusers_models import encode, load_pipeline, pipeline_folder, to_pixels
from focal_ros.errors import FocalError
from focal_ros.models.device import pick_float
from focal_ros.models.self_check import compare, known_good, probe_images, start_on
from focal_ros.settings.energy import EnergySettings

_BATCH_CELLS = 2**15  # of the U-Net's input in one pass: 8 latents of 64x64, 32 images of 32x32


class DiffusionEnergy:
    """The mean squared error of the predicted noise, averaged over `diffusion_steps`.

    Each timestep has one noise sample, shared by all images and all calls: the differences
    between candidates are smaller than those between samples. Text-to-image models get the
    empty prompt.
    """

    def __init__(self, settings: EnergySettings) -> None:
        def start(device: str) -> _Denoiser:
            return _Denoiser(settings, device, pick_float(settings.precision, device))

        self._denoiser = start_on(settings.device, "the diffusion model", start)
        self.device, self.side = self._denoiser.device, self._denoiser.side

    def __call__(self, images: Sequence[Rgb]) -> Floats:
        return self.by_step(images).mean(axis=1)

    def by_step(self, images: Sequence[Rgb]) -> Floats:
        """The error of each image at each timestep, (N, steps)."""
        return self._denoiser.errors(images)


class _Denoiser:
    """The model on one device. On a GPU the constructor raises unless the results are the CPU's."""

    def __init__(self, settings: EnergySettings, device: str, dtype: str) -> None:
        name, self.device = settings.diffusion_model, device
        pipeline = load_pipeline(name)
        self._unet = pipeline.unet.to(device, getattr(torch, dtype))
        self._vae = getattr(pipeline, "vae", None) or getattr(pipeline, "vqvae", None)
        shape = np.broadcast_to(self._unet.config.sample_size, 2)  # height, width
        channels, shrink = 3, 1
        if self._vae is not None:
            self._vae.to(device)  # in float32: many VAEs overflow in float16
            channels = self._vae.config.latent_channels
            shrink = 2 ** (len(self._vae.config.block_out_channels) - 1)
        self._size = (int(shape[1]) * shrink, int(shape[0]) * shrink)
        self.side = max(self._size)
        self._batch = max(1, _BATCH_CELLS // int(shape.prod()))

        schedule = getattr(pipeline.scheduler, "alphas_cumprod", None)
        self._predicts = pipeline.scheduler.config.get("prediction_type", "epsilon")
        if schedule is None or self._unet.config.in_channels != channels:
            raise FocalError(f"diffusion model '{name}' is not a plain denoiser of RGB images")
        if not all(0 <= step < len(schedule) for step in settings.diffusion_steps):
            raise FocalError(f"diffusion_steps must be from 0 to {len(schedule) - 1} for '{name}'")
        self._steps = torch.tensor(settings.diffusion_steps, device=device)
        self._alpha_bar = schedule.to(device)[self._steps].view(-1, 1, 1, 1)
        random = torch.Generator().manual_seed(settings.seed)
        self._noise = torch.randn(len(self._steps), channels, *shape, generator=random).to(device)
        self._prompt, self._added = self._empty_prompt(pipeline, name)
        if device != "cpu":
            key = ["diffusion", settings.diffusion_steps, settings.seed]
            on_cpu = partial(_Denoiser, settings, "cpu", "float32")
            expected = known_good(pipeline_folder(name), key, lambda: on_cpu()._probe())
            compare(self._probe(), expected)

    @torch.inference_mode()
    def errors(self, images: Sequence[Rgb]) -> Floats:
        clean = torch.cat([self._clean(image) for image in images])
        steps = len(self._steps)
        pairs = torch.arange(len(clean) * steps, device=clean.device).split(self._batch)
        errors = torch.cat([self._error(clean[some // steps], some % steps) for some in pairs])
        if not errors.isfinite().all():
            raise FocalError("the diffusion model overflowed; set precision to float32")
        return errors.view(len(clean), steps).cpu().numpy()

    @torch.inference_mode()
    def _probe(self) -> Floats:
        """Latents and predictions, since a wrong prediction can have the right mean error."""
        clean = torch.cat([self._clean(image) for image in probe_images(2)])
        first_step = self._steps.new_zeros(len(clean))
        return torch.cat([clean, self._predicted_noise(clean, first_step)]).cpu().numpy()

    def _clean(self, image: Rgb) -> Tensor:
        pixels = to_pixels([image], self._size)
        if self._vae is None:
            return pixels.to(self._noise.device)
        return encode(self._vae, pixels).float() * self._vae.config.scaling_factor

    def _error(self, clean: Tensor, step: Tensor) -> Tensor:
        return (self._predicted_noise(clean, step) - self._noise[step]).square().mean(dim=(1, 2, 3))

    def _predicted_noise(self, clean: Tensor, step: Tensor) -> Tensor:
        noise, alpha_bar = self._noise[step], self._alpha_bar[step]
        signal, sigma = alpha_bar.sqrt(), (1 - alpha_bar).sqrt()
        noisy = signal * clean + sigma * noise
        extra: dict[str, Any] = {}
        if self._prompt is not None:
            extra["encoder_hidden_states"] = self._prompt.expand(len(step), -1, -1)
            extra["added_cond_kwargs"] = {
                k: v.expand(len(step), -1) for k, v in self._added.items()
            }
        output = self._unet(noisy.to(self._unet.dtype), self._steps[step], **extra).sample
        predicted = output[:, : clean.shape[1]].float()  # a learned variance may follow
        if self._predicts == "v_prediction":
            predicted = signal * predicted + sigma * noisy
        elif self._predicts == "sample":
            predicted = (noisy - signal * predicted) / sigma
        return predicted

    @torch.inference_mode()
    def _empty_prompt(self, pipeline: Any, name: str) -> tuple[Tensor | None, dict[str, Tensor]]:
        """Encoded once, on the CPU; the text encoders are then dropped."""
        if "cross_attention_dim" not in self._unet.config:
            return None, {}
        if not hasattr(pipeline, "encode_prompt"):
            raise FocalError(f"diffusion model '{name}' needs conditions other than a prompt")
        prompt, _, *pooled = pipeline.encode_prompt(
            "", device="cpu", num_images_per_prompt=1, do_classifier_free_guidance=False
        )
        added = {}
        if pooled:  # SDXL also wants the original size, the crop's corner and the target size
            sizes = [*self._size[::-1], 0, 0, *self._size[::-1]]
            added = {"text_embeds": pooled[0], "time_ids": torch.tensor([sizes])}
        place = self._unet.device, self._unet.dtype
        return prompt.to(*place), {key: value.to(*place) for key, value in added.items()}
