"""The frozen backbone: DINOv2-small, which makes one vector of each small view."""

from collections.abc import Sequence

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.hub import model_folder
from focal_ros.models.base import AnyRgb, Encoder, identify
from focal_ros.models.encoders import make_encoder
from focal_ros.settings.canonicalizer import GateSettings

SIDE = 168
FEATURES = (3, 4, 384)  # layers, poolings, channels
# What `identify` makes of the default backbone's weights.
STOCK_ID = "798f8062d91ea028b280370fb5235b72c8f49fabccb0fd42931ba3b41a639ad1"


class Backbone:
    """An encoder that knows which weights it has, so that a head can be tied to them."""

    def __init__(self, encoder: Encoder, identity: str) -> None:
        self._encoder, self.identity = encoder, identity
        self.about, self.device, self.precision = encoder.about, encoder.device, encoder.precision

    def __call__(self, views: Sequence[AnyRgb]) -> Floats:
        return self._encoder(views)


def load_backbone(settings: GateSettings, wanted_id: str | None = None) -> Backbone:
    """With `wanted_id`, other weights are refused: a head reads their features as noise."""
    folder = model_folder(settings.backbone, ["model.safetensors"])
    identity = identify(folder / "model.safetensors")
    if wanted_id not in (None, identity):
        head = f"the head {settings.head}" if settings.head else "the shipped head"
        other = "the default backbone" if wanted_id == STOCK_ID else "another backbone"
        raise FocalError(
            f"{head} belongs to {other}, and '{settings.backbone}' has other weights; "
            "set `backbone` to match, or make a head for this one with `focal fit --backbone`"
        )
    return Backbone(make_encoder("dino", folder, identity, settings, safe_in_int8=True), identity)
