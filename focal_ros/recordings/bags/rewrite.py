"""Bags, in one pass. Messages wait in a short queue, for the TF and calibration that follow."""

from collections import deque
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from tqdm import tqdm

from focal_ros.canonicalizer.correction import Correction
from focal_ros.errors import FocalError
from focal_ros.recordings.bags.camera import BagCamera, BagContext, Entry
from focal_ros.recordings.bags.gravity import BagGravity
from focal_ros.recordings.bags.messages import BagCopy, deserialize, read_bag, serialize, write_bag
from focal_ros.recordings.bags.topics import CameraTopics, find_cameras
from focal_ros.recordings.bags.video_topics import DecodedBag
from focal_ros.recordings.outputs import Outputs
from focal_ros.recordings.records import frame_log
from focal_ros.recordings.sources import Source
from focal_ros.stream import Stream
from focal_ros.stream.gravity import TfLookup
from focal_ros.stream.pairing import FrameNames
from focal_ros.stream.rigs import CameraFacts, Rig, check_rigs, find_rigs

WAIT_NS = 10**9
MAX_WAITING_BYTES = 2**28
MAX_WAITING = 20_000
_UNMOVED = Correction()


def canonicalize_bag(
    source: Source,
    new_stream: Callable[[], Stream],
    outputs: Outputs,
    lossless: bool,
    topics: Collection[str] = (),
) -> dict[str, Any]:
    """Returns the bag's line of results."""
    with read_bag(source.path) as reader:
        sensors = BagGravity(reader, new_stream().settings)
        decoded = DecodedBag(reader)
        found, notes = find_cameras(decoded, topics, sensors.tf.lookup)
        path, log_path = outputs.claim(source, ""), outputs.claim(source, ".frames.jsonl")
        with frame_log(log_path) as log, write_bag(path, reader) as bag:
            context = BagContext(log, lossless, sensors.gravity, FrameNames())
            cameras = _in_rigs(found, new_stream, sensors.tf.lookup, context, bool(topics))
            rewriter = _Rewriter(cameras, bag, decoded)
            total = reader.message_count
            messages = decoded.read([topic for camera in found for topic in camera.all])
            for message in tqdm(messages, None, total, False, unit="message", disable=None):
                sensors.add(*message)
                rewriter.add(Entry(*message))
            rewriter.finish()
            notes += _gravity_notes(cameras) + decoded.notes
            log.flush()
    line = log.summary() | {"output": path, "frame_results": log_path}
    if notes:
        line["notes"] = notes
    errors = [f"the bag is damaged: {'; '.join(decoded.damage)}"] if decoded.damage else []
    if rewriter.faults:
        errors.append(f"{rewriter.faults} bad messages were copied as they are; {rewriter.fault}")
    if errors:
        line["error"] = "; ".join(errors)
    return line


def _in_rigs(
    found: list[CameraTopics],
    new_stream: Callable[[], Stream],
    lookup: TfLookup,
    context: BagContext,
    ordered: bool,
) -> list[BagCamera]:
    """`ordered` says that the user listed the cameras, and so can give a mount for each."""
    settings = new_stream().settings
    if len(settings.mount_deg) > 1 and not ordered:
        raise FocalError("several mount angles need --topics, to say whose each one is")
    check_rigs(settings.rigs, [one.images[0] for one in found])
    facts = [
        CameraFacts(one.images[0], one.frame_id, one.encoding, one.info, mount_deg)
        for one, mount_deg in zip(found, settings.mounts_deg(len(found)), strict=True)
    ]
    cameras: list[BagCamera] = []
    rigs: dict[int, Rig] = {}
    for index, first in enumerate(find_rigs(facts, settings.rigs, lookup)):
        if first == index:
            rigs[first] = Rig(new_stream(), facts[first].mount_deg)
        leader = cameras[first] if first != index else None
        cameras.append(BagCamera(found[index], rigs[first], leader, context))
        context.names.canonical(found[index].frame_id, rigs[first])  # named in this order
    return cameras


def _gravity_notes(cameras: list[BagCamera]) -> list[str]:
    """Raises `FocalError` if gravity was asked for and never known."""
    lacking = [camera for camera in cameras if camera.unlevelled]
    if lacking and not any(camera.levelled for camera in cameras):
        raise FocalError(f"gravity is known for no frame: {lacking[0].gravity_fault}")
    return [
        f"{camera.unlevelled} frames of {camera.topics.images[0]} had no gravity, so their turn "
        f"was read from the image; for the first, {camera.gravity_fault}"
        for camera in lacking
    ]


class _Rewriter:
    def __init__(self, cameras: list[BagCamera], bag: BagCopy, decoded: DecodedBag) -> None:
        self.faults, self.fault = 0, ""
        self._bag, self._decoded = bag, decoded
        self._cameras = {topic: camera for camera in cameras for topic in camera.topics.all}
        self._waiting: deque[Entry] = deque()
        self._waiting_bytes = 0
        self._described: dict[str, Correction] = {}  # what each camera_info topic last described
        self._on_tf: deque[Any] = deque(maxlen=256)

    def add(self, entry: Entry) -> None:
        topic = entry.connection.topic
        if (camera := self._cameras.get(topic)) and not self._decoded.is_packet(entry.connection):
            with entry.spared():
                entry.message = deserialize(entry.data, entry.connection)
                if topic == camera.topics.images[0]:
                    camera.undecided.append(entry)
                elif topic in camera.topics.infos:
                    camera.infos[topic] = entry
        self._waiting.append(entry)
        entry.held_bytes = len(entry.data) * (2 if entry.message else 1)
        self._waiting_bytes += entry.held_bytes
        while self._waiting and (
            entry.log_ns - self._waiting[0].log_ns > WAIT_NS
            or self._waiting_bytes > MAX_WAITING_BYTES
            or len(self._waiting) > MAX_WAITING
        ):
            self._release()

    def finish(self) -> None:
        while self._waiting:
            self._release()

    def _release(self) -> None:
        entry = self._waiting.popleft()
        self._waiting_bytes -= entry.held_bytes
        if entry.message:
            camera = self._cameras[entry.connection.topic]
            camera.rewrite(entry)
            if entry.connection.topic == camera.topics.images[0] and entry.correction:
                self._repeat_infos(camera, entry, entry.correction)
        self._write(entry)

    def _repeat_infos(self, camera: BagCamera, image: Entry, correction: Correction) -> None:
        """A latched or slow camera_info is sent again when the turn changes."""
        for topic, latest in camera.infos.items():
            if self._described.get(topic) in (None, correction.geometry):
                continue
            coming = (e for e in self._waiting if e.message and e.connection.topic == topic)
            if any(entry.stamp_ns == image.stamp_ns for entry in coming):
                continue
            header = replace(latest.message.header, stamp=image.message.header.stamp)
            message = replace(latest.message, header=header)
            entry = Entry(latest.connection, image.log_ns, serialize(message), message)
            with entry.spared():
                camera.apply(entry, correction)
            self._write(entry)

    def _write(self, entry: Entry) -> None:
        topic = entry.connection.topic
        if entry.fault:
            self.faults += 1
            self.fault = self.fault or f"the first, on {topic}: {entry.fault}"
        geometry = entry.correction.geometry if entry.correction else _UNMOVED
        if entry.tf:
            link = (entry.stamp_ns, entry.tf.transforms[0].child_frame_id, geometry)
            if link not in self._on_tf:
                self._on_tf.append(link)
                self._bag.write_tf(entry.log_ns, entry.tf)
        self._decoded.write(self._bag, entry.connection, entry.log_ns, entry.data)
        if entry.message and topic in self._cameras[topic].topics.infos:
            self._described[topic] = geometry
