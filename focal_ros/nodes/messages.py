"""Decisions as messages."""

from collections.abc import Iterable

from builtin_interfaces.msg import Duration
from std_msgs.msg import Header
from vision_msgs.msg import Classification, ObjectHypothesis

from focal_ros.arrays import Size
from focal_ros.canonicalizer.decision import Decision
from focal_ros.energy.labels import Label
from focal_ros.geometry.camera_info import canonical_frame
from focal_ros.msg import CanonicalTransform
from focal_ros.nodes.tf import stamp_message


def canonical_header(header: Header) -> Header:
    """The same stamp, in the canonical image's own optical frame."""
    return Header(stamp=header.stamp, frame_id=header.frame_id and canonical_frame(header.frame_id))


def header_message(frame_id: str, stamp_ns: int) -> Header:
    return Header(stamp=stamp_message(stamp_ns), frame_id=frame_id)


def labels_message(labels: Iterable[Label], header: Header) -> Classification:
    results = [ObjectHypothesis(class_id=label.name, score=label.score) for label in labels]
    return Classification(header=header, results=results)


def decision_message(
    decision: Decision, size: Size, header: Header, age_s: float = 0.0
) -> CanonicalTransform:
    return CanonicalTransform(
        header=header,
        canonical_from_input=decision.correction.pixel_map(size).ravel(),
        input_width=size[0],
        input_height=size[1],
        rotation_deg=decision.rotation_deg,
        gains=decision.gains,
        gamma=decision.gamma,
        verdict=int(decision.turn.basis),
        candidates_deg=list(decision.turn.energies),
        energies=list(decision.turn.energies.values()),
        age=Duration(sec=int(age_s), nanosec=int(age_s % 1 * 1e9)),
    )
