"""Picks the way to run a network."""

from pathlib import Path

from focal_ros.errors import FocalError
from focal_ros.models.base import Encoder, Kind
from focal_ros.models.device import pick_float
from focal_ros.models.self_check import start_on
from focal_ros.plugins import lazy
from focal_ros.settings.model import DeviceSettings

_in_8_bits, _in_torch = lazy("focal_ros.models.in_8_bits"), lazy("focal_ros.models.in_torch")


def make_encoder(
    kind: Kind,
    folder: Path,
    identity: str,
    settings: DeviceSettings,
    *,
    safe_in_int8: bool,
    plain: bool = False,
) -> Encoder:
    """On a GPU it has passed its self-check. See `TorchEncoder` for `plain`."""
    precision = settings.precision

    def start(device: str) -> Encoder:
        if precision == "int8" or (precision == "auto" and device == "cpu" and safe_in_int8):
            return _in_8_bits.Int8Encoder(kind, folder, identity)
        return _in_torch.TorchEncoder(kind, folder, device, pick_float(precision, device), plain)

    if precision != "int8":
        return start_on(settings.device, f"the {kind} model", start)
    if settings.device not in ("auto", "cpu"):
        raise FocalError("precision int8 needs the `cpu` device")
    return start("cpu")
