"""Settings of the CLIP model and its labels, shared by everything that scores images."""

from typing import Literal

from pydantic import Field

from focal_ros.settings.base import Preset, Settings


class DeviceSettings(Settings):
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """`auto` (CUDA if it passes its self-check), `cpu`, `cuda` or `cuda:N`."""
    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"] = "auto"
    """`auto` is float16 on CUDA, and on a CPU the fastest that is known to be safe for the model.
    `int8` runs any model's image encoder in 8 bits, on the CPU."""


class ModelSettings(DeviceSettings):
    preset: Preset = "default"
    """`paper` is the published method with its published settings; `default` is our best."""
    model: str = Field("timm/ViT-B-16-SigLIP", min_length=1)
    """open_clip model: a Hugging Face repository, a folder, or `ARCHITECTURE:PRETRAINED_TAG`."""
    energy: str = ""
    """Your own energy, as `module:name`, in place of the built-in one. Empty: none."""
    detector: str = ""
    """Your detector, whose confidence takes the place of the built-in energy: a Hugging Face
    repository or folder, an ONNX file, or `module:function`. `focal evaluate` measures it."""
    detector_classes: tuple[str, ...] = ()
    """Its class names in the order of their numbers, or a text file of them; for an
    open-vocabulary model, what to look for. Empty: the model's own, or else the labels."""
    detector_enlarge: bool = False
    """Let a Hugging Face detector enlarge frames to its usual size, which is slower."""
    labels: str = ""
    """Text file with one label a line. Without it or `label_names`, ImageNet's 1,000 are used."""
    label_names: tuple[str, ...] = ()
    """The labels themselves; they take the place of `labels`."""
    top_k: int = Field(5, ge=0, le=1000)
    """How many labels to report. 0 reports none, which saves their model pass."""
