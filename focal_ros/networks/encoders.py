"""Picks the way to run a network."""

from pathlib import Path

from focal_ros.errors import FocalError
from focal_ros.networks.base import Encoder, Kind


def make_encoder(
    kind: Kind, folder: Path, identity: str, device: str, precision: str, plain: bool = False
) -> Encoder:
    """`precision` is `int8` or the name of a torch dtype. See `TorchEncoder` for `plain`."""
    if precision != "int8":
        from focal_ros.networks.in_torch import TorchEncoder

        return TorchEncoder(kind, folder, device, precision, plain)
    if device != "cpu":
        raise FocalError("precision int8 needs the `cpu` device")
    from focal_ros.networks.in_8_bits import Int8Encoder

    return Int8Encoder(kind, folder, identity)
