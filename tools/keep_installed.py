"""Prints pip constraints that keep a ROS install's numpy and a Jetson's torch in place."""

from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

for name in ("numpy", "torch", "torchvision"):
    with suppress(PackageNotFoundError):
        print(f"{name}=={version(name)}")
