"""The frozen backbone: DINOv2-small, which makes one vector of each small view."""

from focal_ros.hub import model_folder
from focal_ros.networks.base import Encoder, identify
from focal_ros.networks.device import pick_device, pick_float
from focal_ros.networks.encoders import make_encoder
from focal_ros.settings.canonicalizer import GateSettings

SIDE = 168
FEATURES = (3, 4, 384)  # layers, poolings, channels


def load_backbone(settings: GateSettings) -> Encoder:
    device = pick_device(settings.device)
    int8 = device == "cpu" and settings.precision in ("auto", "int8")
    folder = model_folder(settings.backbone, ["model.safetensors"])
    precision = "int8" if int8 else pick_float(settings.precision, device)
    return make_encoder("dino", folder, identify(folder / "model.safetensors"), device, precision)
