"""Cameras over time, for the node, videos and bags alike: state, gravity, rigs and pairing."""

from focal_ros.stream.state import SeenFrame, Stream

__all__ = ["SeenFrame", "Stream"]
