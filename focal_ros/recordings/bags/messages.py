"""rosbag2 bags, MCAP and SQLite, through the rosbags library."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Connection
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError, first_line
from focal_ros.geometry import quaternion_of
from focal_ros.io.files import cannot_write
from focal_ros.recordings.bags.mcap_files import LogTime
from focal_ros.recordings.bags.reader import Bag
from focal_ros.recordings.bags.storage import McapStorage, SqliteStorage

TF_TYPE = "tf2_msgs/msg/TFMessage"
DETECTIONS_TYPE = "vision_msgs/msg/Detection2DArray"
FFMPEG_TYPE = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
FOXGLOVE_TYPE = "foxglove_msgs/msg/CompressedVideo"
# What is rewritten, but is not part of ROS itself.
_FIELDS = {
    FFMPEG_TYPE: "std_msgs/Header header, int32 width, int32 height, string encoding, uint64 pts, "
    "uint8 flags, bool is_bigendian, uint8[] data",
    FOXGLOVE_TYPE: "builtin_interfaces/Time timestamp, string frame_id, uint8[] data, "
    "string format",
    DETECTIONS_TYPE: "std_msgs/Header header, Detection2D[] detections",
    "vision_msgs/msg/Detection2D": "std_msgs/Header header, ObjectHypothesisWithPose[] results, "
    "BoundingBox2D bbox, string id",
    "vision_msgs/msg/ObjectHypothesisWithPose": "ObjectHypothesis hypothesis, "
    "geometry_msgs/PoseWithCovariance pose",
    "vision_msgs/msg/ObjectHypothesis": "string class_id, float64 score",
    "vision_msgs/msg/BoundingBox2D": "Pose2D center, float64 size_x, float64 size_y",
    "vision_msgs/msg/Pose2D": "Point2D position, float64 theta",
    "vision_msgs/msg/Point2D": "float64 x, float64 y",
}
_NO_HASH = "RIHS01_" + "0" * 64


@cache
def _types() -> Any:
    """Bags that hold no definitions come from Humble or earlier; images have not changed since."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    added = (get_types_from_msg(text.replace(", ", "\n"), name) for name, text in _FIELDS.items())
    store.register({name: fields for types in added for name, fields in types.items()})
    return store


def make_message(msgtype: str, *fields: Any) -> Any:
    return _types().types[msgtype](*fields)


def deserialize(data: bytes, connection: Connection) -> Any:
    try:
        return _types().deserialize_cdr(data, connection.msgtype)
    except Exception as error:  # struct, numpy and rosbags errors, by where the damage is
        raise FocalError(f"the message is damaged: {first_line(error)}") from error


def serialize(message: Any) -> bytes:
    if isinstance(getattr(message, "data", None), bytes):
        message.data = np.frombuffer(message.data, np.uint8)
    return _types().serialize_cdr(message, message.__msgtype__)


def tf_message(header: Any, child: str, parent_from_child: Floats) -> Any:
    """A TFMessage with one transform, whose parent and stamp are those of `header`."""

    def make(name: str, *fields: Any) -> Any:
        return make_message(f"geometry_msgs/msg/{name}", *fields)

    turn = make("Quaternion", *quaternion_of(parent_from_child))
    transform = make("Transform", make("Vector3", *parent_from_child[:3, 3]), turn)
    return make_message(TF_TYPE, [make("TransformStamped", header, child, transform)])


@contextmanager
def read_bag(path: Path) -> Iterator[Bag]:
    """Opens a bag's folder, or one `.mcap` or `.db3` file, which may be compressed."""
    if path.suffix.lower() == ".bag" and path.is_file():
        raise FocalError("a ROS 1 bag; convert it with `rosbags-convert --src FILE --dst FOLDER`")
    with ExitStack() as cleanup:
        yield Bag(path, cleanup)


def messages(reader: Bag, *connections: Connection) -> Iterator[tuple[Connection, int, bytes]]:
    """(connection, log time in ns, data) in order of time; of all topics unless some are given.

    All that is whole is read, and `reader.damage` then says what was not.
    """
    return reader.messages(connections)


class BagCopy:
    """A bag being written, which has every topic of another, with its QoS."""

    def __init__(self, writer: Writer, like: Bag) -> None:
        self._writer = writer
        self._copies = {connection.id: self._add(connection) for connection in like.connections}

    def write(self, original: Connection, log_ns: int, data: bytes) -> None:
        self._writer.write(self._copies[original.id], log_ns, data)

    def write_tf(self, log_ns: int, message: Any) -> None:
        known = (c for c in self._writer.connections if (c.topic, c.msgtype) == ("/tf", TF_TYPE))
        tf = next(known, None) or self._writer.add_connection("/tf", TF_TYPE, typestore=_types())
        if isinstance(log_ns, LogTime):  # the sequence number is another topic's
            log_ns = LogTime.of(log_ns, log_ns.publish_ns)
        self._writer.write(tf, log_ns, serialize(message))

    def _add(self, original: Any) -> Connection:
        definition, digest = original.msgdef.data, original.digest
        if not definition and original.msgtype in _types().types:
            definition = _types().generate_msgdef(original.msgtype, ros_version=2)[0]
        return self._writer.add_connection(
            original.topic,
            original.msgtype,
            msgdef=definition,
            rihs01=digest or _hash_of(original.msgtype, definition),
            serialization_format=original.ext.serialization_format,
            offered_qos_profiles=original.ext.offered_qos_profiles,
        )


@contextmanager
def write_bag(path: Path, like: Bag) -> Iterator[BagCopy]:
    """The folder `path` appears only if the block finishes. Storage is as in `like`."""
    storage = StoragePlugin.MCAP if like.mcaps else StoragePlugin.SQLITE3
    plugin: Any = partial(McapStorage, like=like) if like.mcaps else SqliteStorage
    next(like.messages(), None)  # only a message shows whether each is compressed
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as hidden:
            writer = Writer(Path(hidden, path.name), version=9, storage_plugin=storage)
            writer.STORAGE_PLUGINS = {storage: plugin}
            if like.compression_mode:
                mode = CompressionMode[like.compression_mode.upper()]
                writer.set_compression(mode, CompressionFormat.ZSTD)
            writer.custom_data.update(like.custom_data)
            with writer:
                yield BagCopy(writer, like)
                writer.min_timestamp = int(writer.min_timestamp)  # YAML cannot hold a `LogTime`
            writer.path.rename(path)
    except (OSError, sqlite3.Error) as error:
        raise cannot_write(path, error) from error


def _hash_of(msgtype: str, definition: str) -> str:
    """The writer needs a type hash, which older bags and lone MCAP files do not hold."""
    with suppress(Exception):
        if definition:
            store = get_typestore(Stores.EMPTY)
            store.register(get_types_from_msg(definition, msgtype))
            return store.hash_rihs01(msgtype)
    return _NO_HASH
