"""The storage plugins with which rosbags' writer copies a bag."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from mcap.records import Attachment
from mcap.writer import CompressionType, Writer
from rosbags.interfaces import Connection, MessageDefinitionFormat
from rosbags.rosbag2 import CompressionMode
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Writer

from focal_ros.recordings.bags.mcap_files import LogTime
from focal_ros.recordings.bags.reader import Bag, sqlite_uri_path


class SqliteStorage(Sqlite3Writer):
    def __init__(self, path: Path, compression: CompressionMode) -> None:
        super().__init__(sqlite_uri_path(path), compression)
        self.path = path / f"{path.name}.db3"


class McapStorage:
    """Keeps what rosbags' own plugin drops: the chunk compression, attachments, metadata and
    schemas of `like`, and each message's publish time and sequence number."""

    def __init__(self, path: Path, _: CompressionMode, like: Bag) -> None:
        self.path = path / f"{path.name}.mcap"
        self._like, self._file = like, self.path.open("xb")
        compression = next((file.compression for file in like.mcaps if file.compression), "none")
        self._writer = Writer(self._file, compression=CompressionType[compression.upper()])
        self._writer.start(profile="ros2")
        self._schemas: dict[tuple[str, str, bytes], int] = {}
        self._channels: dict[int, int] = {}  # by connection
        self._originals = {
            (like.connections[number].topic, like.connections[number].msgtype): records
            for number, records in like.channels.items()
        }

    def add_msgtype(self, connection: Connection) -> None:
        """A schema is written with its first channel."""

    def add_connection(self, connection: Any, offered_qos_profiles: str) -> None:
        channel, schema = self._originals.get((connection.topic, connection.msgtype), (None, None))
        is_idl = connection.msgdef.format == MessageDefinitionFormat.IDL
        encoding, data = "ros2idl" if is_idl else "ros2msg", connection.msgdef.data.encode()
        if schema and schema.data:
            encoding, data = schema.encoding, schema.data
        key = connection.msgtype, encoding, data
        if connection.msgtype and key not in self._schemas:
            self._schemas[key] = self._writer.register_schema(*key)
        metadata = channel.metadata if channel else {"topic_type_hash": connection.digest}
        self._channels[connection.id] = self._writer.register_channel(
            connection.topic,
            connection.ext.serialization_format,
            self._schemas.get(key, 0),
            metadata | {"offered_qos_profiles": offered_qos_profiles},
        )

    def write(self, connection: Connection, timestamp: int, data: Any) -> None:
        time = timestamp if isinstance(timestamp, LogTime) else LogTime.of(timestamp, timestamp)
        channel = self._channels[connection.id]
        self._writer.add_message(channel, time, data, time.publish_ns, time.sequence)

    def close(self, version: int, metadata: str) -> None:
        for extra in self._like.extras():
            if isinstance(extra, Attachment):
                self._writer.add_attachment(
                    extra.create_time, extra.log_time, extra.name, extra.media_type, extra.data
                )
            else:
                self._writer.add_metadata(extra.name, extra.metadata)
        self._writer.add_metadata("rosbag2", {"serialized_metadata": metadata})
        self._writer.finish()
        self._file.close()

    def abort(self) -> None:
        with suppress(OSError):
            self._file.close()
