"""rosbag2 bags, MCAP and SQLite, through the rosbags library."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Final

import numpy as np
from rosbags.interfaces import Connection
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError, first_line
from focal_ros.geometry import quaternion_of

TF_TYPE = "tf2_msgs/msg/TFMessage"
_NO_HASH = "RIHS01_" + "0" * 64
_VERSION: Final = 8  # the last one whose QoS Humble can read


@cache
def _types() -> Any:
    """Bags that hold no definitions come from Humble or earlier; images have not changed since."""
    return get_typestore(Stores.ROS2_HUMBLE)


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
        return _types().types[f"geometry_msgs/msg/{name}"](*fields)

    turn = make("Quaternion", *quaternion_of(parent_from_child))
    transform = make("Transform", make("Vector3", *parent_from_child[:3, 3]), turn)
    return _types().types[TF_TYPE]([make("TransformStamped", header, child, transform)])


@contextmanager
def read_bag(path: Path) -> Iterator[Reader]:
    """Opens a bag's folder, or one `.mcap` or `.db3` file."""
    if path.suffix.lower() == ".bag" and path.is_file():
        raise FocalError("a ROS 1 bag; convert it with `rosbags-convert --src FILE --dst FOLDER`")
    try:
        reader = Reader(path)
        reader.open()
    except Exception as error:
        raise FocalError(f"not a bag, or it is damaged: {first_line(error)}") from error
    try:
        yield reader
    finally:
        reader.close()


def messages(reader: Reader, *connections: Connection) -> Iterator[tuple[Connection, int, bytes]]:
    """(connection, log time in ns, data) in order of time; of all topics unless some are given."""
    count = 0
    try:
        for message in reader.messages(connections):
            count += 1
            yield message
    except Exception as error:
        raise FocalError(f"the bag is damaged: {first_line(error)}") from error
    if not connections and count < reader.message_count:
        raise FocalError(f"only {count} of the bag's {reader.message_count} messages can be read")


class BagCopy:
    """A bag being written, which has every topic of another, with its QoS."""

    def __init__(self, writer: Writer, like: Reader) -> None:
        self._writer = writer
        self._copies = {connection.id: self._add(connection) for connection in like.connections}

    def write(self, original: Connection, log_ns: int, data: bytes) -> None:
        self._writer.write(self._copies[original.id], log_ns, data)

    def write_tf(self, log_ns: int, message: Any) -> None:
        known = (c for c in self._writer.connections if (c.topic, c.msgtype) == ("/tf", TF_TYPE))
        tf = next(known, None) or self._writer.add_connection("/tf", TF_TYPE, typestore=_types())
        self._writer.write(tf, log_ns, serialize(message))

    def _add(self, original: Any) -> Connection:
        for copy in self._writer.connections:  # MCAP may hold a channel for each publisher
            if (copy.topic, copy.msgtype, copy.ext) == (
                original.topic,
                original.msgtype,
                original.ext,
            ):
                return copy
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
def write_bag(path: Path, like: Reader) -> Iterator[BagCopy]:
    """The folder `path` appears only if the block finishes. Storage is as in `like`."""
    source = Path(str(like.path))
    mcap = source.suffix == ".mcap" or any(source.glob("*.mcap*"))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as hidden:
        storage = StoragePlugin.MCAP if mcap else StoragePlugin.SQLITE3
        writer = Writer(Path(hidden, path.name), version=_VERSION, storage_plugin=storage)
        if like.compression_mode:
            mode = CompressionMode[like.compression_mode.upper()]
            writer.set_compression(mode, CompressionFormat.ZSTD)
        writer.custom_data.update(like.storage.metadata.custom or {})
        with writer:
            yield BagCopy(writer, like)
        writer.path.rename(path)


def _hash_of(msgtype: str, definition: str) -> str:
    """The writer needs a type hash, which older bags and lone MCAP files do not hold."""
    with suppress(Exception):
        if definition:
            store = get_typestore(Stores.EMPTY)
            store.register(get_types_from_msg(definition, msgtype))
            return store.hash_rihs01(msgtype)
    return _NO_HASH
