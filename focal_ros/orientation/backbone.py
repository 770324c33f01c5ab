"""The frozen backbone: DINOv2-small, which makes one vector of each small view."""

from focal_ros.hub import model_folder
from focal_ros.networks.base import Encoder, identify
from focal_ros.networks.encoders import make_encoder
from focal_ros.settings.canonicalizer import GateSettings

SIDE = 168
FEATURES = (3, 4, 384)  # layers, poolings, channels


def load_backbone(settings: GateSettings) -> Encoder:
    folder = model_folder(settings.backbone, ["model.safetensors"])
    identity = identify(folder / "model.safetensors")
    return make_encoder("dino", folder, identity, settings, safe_in_int8=True)
