"""The fitted part of the orientation gate, and its file."""

from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from focal_ros.errors import FocalError, first_line
from focal_ros.files import whole_file
from focal_ros.orientation.backbone import FEATURES

SHIPPED = Path(__file__).with_name("head.safetensors")
HARMONICS = 4
_FORMAT, _VERSION = "focal_ros orientation head", "1"


class Head(nn.Module):
    """Four readings of a view's features, which take the output of `standardized`.

    `glance`: logits of the view being upright turned by 0, 90, 180 or 270 degrees.
    `uprightness`: a negative energy. It only compares turns of one image, but does that best.
    `surface`: the log odds that it shows only a floor or a wall, which has no up.
    `harmonics`: the cosines, then the sines, of 1 to 4 times the angle of a disc view.

    `direction` is the same uprightness for the embeddings of the CLIP model `clip_id`: a prompt
    that was fitted rather than written.
    """

    mean: Tensor
    scale: Tensor
    uprightness: Tensor
    harmonics: Tensor
    direction: Tensor

    def __init__(self, clip_id: str, clip_width: int) -> None:
        super().__init__()
        size = torch.Size(FEATURES).numel()
        self.clip_id = clip_id
        self.glance = nn.Sequential(
            nn.Dropout(0.3), nn.Linear(size, 128), nn.GELU(), nn.Dropout(0.3), nn.Linear(128, 4)
        )
        self.surface = nn.Linear(size, 1)
        nn.init.zeros_(self.surface.weight)
        self.register_buffer("mean", torch.zeros(FEATURES))
        self.register_buffer("scale", torch.ones(FEATURES))
        self.register_buffer("uprightness", torch.zeros(size))
        self.register_buffer("harmonics", torch.zeros(size, 2 * HARMONICS))
        self.register_buffer("direction", torch.zeros(clip_width))

    def standardized(self, features: Tensor) -> Tensor:
        return ((features - self.mean) / self.scale).flatten(-3)

    @classmethod
    def load(cls, path: Path) -> "Head":
        try:
            with safe_open(path.expanduser(), "pt") as file:
                about = file.metadata() or {}
                if about.get("format") != _FORMAT:
                    raise FocalError(f"{path} is not an orientation head; `focal fit` writes one")
                if about.get("version") != _VERSION:
                    raise FocalError(
                        f"{path} is of version {about.get('version')}, and this release reads "
                        f"version {_VERSION}; upgrade focal_ros"
                    )
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            head = cls(about["clip_id"], len(tensors["direction"]))
            head.load_state_dict(tensors)
        except (OSError, SafetensorError, KeyError, RuntimeError) as error:
            raise FocalError(f"cannot read the head {path}: {first_line(error)}") from error
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise FocalError(f"the head {path} holds numbers that are not finite")
        return head.eval().requires_grad_(False)

    def save(self, path: Path) -> None:
        about = {"format": _FORMAT, "version": _VERSION, "clip_id": self.clip_id}
        tensors = {name: tensor.contiguous() for name, tensor in self.state_dict().items()}
        with whole_file(path) as partial:
            partial.write_bytes(save(tensors, about))  # `save_file` would hide it from other users
