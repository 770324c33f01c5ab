"""Bags, in one pass. Messages wait in a short queue, since camera_info may precede its image."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from tqdm import tqdm

from focal_ros.batch.bag_camera import BagCamera, Entry
from focal_ros.batch.bag_topics import find_cameras
from focal_ros.batch.outputs import Outputs
from focal_ros.batch.records import FrameLog, frame_log
from focal_ros.batch.sources import Source
from focal_ros.errors import FocalError
from focal_ros.io.bags import BagCopy, deserialize, messages, read_bag, serialize, write_bag
from focal_ros.stream import Stream

WAIT_NS = 10**9
MAX_WAITING_BYTES = 2**28
MAX_WAITING = 20_000


def canonicalize_bag(
    source: Source,
    new_stream: Callable[[], Stream],
    outputs: Outputs,
    lossless: bool,
    topics: Collection[str] = (),
) -> dict[str, Any]:
    """Returns the bag's line of results."""
    with read_bag(source.path) as reader:
        cameras, sharing = [], Counter[str]()
        for found in find_cameras(reader, topics):
            sharing[found.frame_id] += 1
            tag = f"_{sharing[found.frame_id]}" if sharing[found.frame_id] > 1 else ""
            cameras.append(BagCamera(found, new_stream(), tag, lossless))
        path, log_path = outputs.claim(source, ""), outputs.claim(source, ".frames.jsonl")
        with frame_log(log_path) as log, write_bag(path, reader) as bag:
            rewriter = _Rewriter(cameras, bag, log)
            total = reader.message_count
            for message in tqdm(messages(reader), None, total, False, unit="message", disable=None):
                rewriter.add(Entry(*message))
            rewriter.finish()
    line = log.summary() | {"output": path, "frame_results": log_path}
    if rewriter.faults:
        line["error"] = f"{rewriter.faults} bad messages were copied as they are; {rewriter.fault}"
    return line


class _Rewriter:
    def __init__(self, cameras: list[BagCamera], bag: BagCopy, log: FrameLog) -> None:
        self.faults, self.fault = 0, ""
        self._bag, self._log = bag, log
        self._cameras = {
            topic: camera
            for camera in cameras
            for topic in (*camera.topics.images, *camera.topics.depths, *camera.topics.infos)
        }
        self._waiting: deque[Entry] = deque()
        self._waiting_bytes = 0
        self._info_turns: dict[str, float] = {}  # the turn that each topic last described
        self._on_tf: deque[Any] = deque(maxlen=256)

    def add(self, entry: Entry) -> None:
        topic = entry.connection.topic
        if camera := self._cameras.get(topic):
            with self._sparing(entry):
                entry.message = deserialize(entry.data, entry.connection)
                if topic == camera.topics.images[0]:
                    camera.decide(entry, self._log)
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
            if entry.connection.topic == camera.topics.images[0]:
                self._repeat_infos(camera, entry)
            else:
                with self._sparing(entry):
                    camera.follow(entry)
        self._write(entry)

    def _repeat_infos(self, camera: BagCamera, image: Entry) -> None:
        """A latched or slow camera_info is sent again when the turn changes."""
        for topic, latest in camera.infos.items():
            said = self._info_turns.get(topic)
            if not image.correction or said in (None, image.correction.rotation.degrees):
                continue
            coming = (e for e in self._waiting if e.message and e.connection.topic == topic)
            if any(entry.stamp_ns == image.stamp_ns for entry in coming):
                continue
            header = replace(latest.message.header, stamp=image.message.header.stamp)
            message = replace(latest.message, header=header)
            entry = Entry(latest.connection, image.log_ns, serialize(message), message)
            with self._sparing(entry):
                camera.apply(entry, image.correction)
                self._write(entry)

    def _write(self, entry: Entry) -> None:
        if entry.tf and entry.tf not in self._on_tf:
            self._on_tf.append(entry.tf)
            self._bag.write_tf(entry.log_ns, entry.tf)
        self._bag.write(entry.connection, entry.log_ns, entry.data)
        topic = entry.connection.topic
        if entry.message and topic in self._cameras[topic].topics.infos:
            self._info_turns[topic] = entry.correction.rotation.degrees if entry.correction else 0

    @contextmanager
    def _sparing(self, entry: Entry) -> Iterator[None]:
        """A bad message is left as it is."""
        try:
            yield
        except FocalError as error:
            self.faults += 1
            self.fault = self.fault or f"the first, on {entry.connection.topic}: {error}"
