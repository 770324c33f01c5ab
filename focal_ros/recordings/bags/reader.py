"""A rosbag2 bag as its storage files have it.

`metadata.yaml` is written last and gets edited by hand, so it adds to them but is never needed.
"""

import shutil
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import zstandard
from mcap.records import Attachment, Channel, Metadata, Schema
from rosbags.interfaces import (
    Connection,
    ConnectionExtRosbag2,
    MessageDefinition,
    MessageDefinitionFormat,
)
from rosbags.rosbag2.metadata import parse_qos
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Reader

from focal_ros.errors import FocalError, first_line
from focal_ros.recordings.bags.files import bag_files, read_metadata, uncompressed_name
from focal_ros.recordings.bags.mcap_files import McapFile

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # which no CDR message starts with
_DEFINITIONS = {"ros2msg": MessageDefinitionFormat.MSG, "ros2idl": MessageDefinitionFormat.IDL}
_NO_DEFINITION = MessageDefinition(MessageDefinitionFormat.NONE, "")


class Bag:
    """Open one with `bags.read_bag`."""

    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        metadata = read_metadata(path) if path.is_dir() else {}
        files = bag_files(path, metadata) if path.is_dir() else [path]
        self.connections: list[Connection] = []
        self.channels: dict[int, tuple[Channel, Schema | None]] = {}  # MCAP's own, by connection
        self.custom_data = metadata.get("custom_data") or {}
        self.compression_mode = "file" if any(_is_compressed(file) for file in files) else ""
        self._cleanup, self._declared = cleanup, _declared_topics(metadata)
        self._declared_count = metadata.get("message_count")
        self._damage: dict[str, str] = {}  # by file name
        # Each file's name and reader, and the number of the connection for each of its own.
        self._splits: list[tuple[str, McapFile | Sqlite3Reader, dict[int, int]]] = []
        for file in files:
            self._add(file)
        if not self._splits:
            cause = next(iter(self.damage), "it holds no .mcap or .db3 file")
            raise FocalError(f"not a bag, or it is damaged: {cause}")
        stored = {connection.topic for connection in self.connections}
        for topic in (topic for topic in self._declared if topic.topic not in stored):
            self._merge(topic)

    @property
    def message_count(self) -> int:
        return sum(connection.msgcount for connection in self.connections)

    @property
    def mcaps(self) -> list[McapFile]:
        return [file for _, file, _ in self._splits if isinstance(file, McapFile)]

    @property
    def damage(self) -> list[str]:
        """What could not be read. It is complete once all messages have been."""
        met = {name: file.damage for name, file, _ in self._splits if isinstance(file, McapFile)}
        causes = self._damage | {name: cause for name, cause in met.items() if cause}
        found = [f"{name}: {cause}" for name, cause in causes.items()]
        if isinstance(self._declared_count, int) and self._declared_count > self.message_count:
            found.append(f"{self.message_count} of {self._declared_count} messages are there")
        return found

    def messages(
        self, connections: Collection[Connection] = ()
    ) -> Iterator[tuple[Connection, int, bytes]]:
        wanted = {connection.id: connection for connection in connections or self.connections}
        for name, file, numbers in self._splits:
            own = {key: wanted[number] for key, number in numbers.items() if number in wanted}
            read = 0
            try:
                for key, log_ns, data in _stored_messages(file, own):
                    read += 1
                    if data[:4] == _ZSTD_MAGIC and not (data := self._expand(name, data)):
                        continue
                    yield own[key], log_ns, data
            except Exception as error:  # SQLite's, or the disk's
                self._damage.setdefault(name, first_line(error))
            if isinstance(file, McapFile) and not connections and read < file.counts.total():
                self._damage.setdefault(name, f"{file.counts.total() - read} messages are lost")

    def extras(self) -> Iterator[Attachment | Metadata]:
        """MCAP's attachments and metadata, but for rosbag2's description of the file itself."""
        for file in self.mcaps:
            for extra in file.extras():
                if not (isinstance(extra, Metadata) and extra.name == "rosbag2"):
                    yield extra

    def _expand(self, name: str, data: bytes) -> bytes:
        """A message that rosbag2 compressed by itself; empty if it is damaged."""
        self.compression_mode = self.compression_mode or "message"
        with suppress(zstandard.ZstdError):
            decompressor = zstandard.ZstdDecompressor().decompressobj()
            data = decompressor.decompress(data)
            if decompressor.eof:
                return data
        self._damage.setdefault(name, "a compressed message is damaged")
        return b""

    def _add(self, path: Path) -> None:
        if not path.exists():
            self._damage[path.name] = "it is missing"
            return
        plain = self._readable(path)
        file: McapFile | Sqlite3Reader
        try:
            if plain.suffix.lower() == ".mcap":
                file = McapFile(plain)
                own = [_connection_of(file, channel) for channel in file.channels.values()]
            else:
                file = Sqlite3Reader(sqlite_uri_path(plain))
                file.open()
                self._cleanup.callback(file.close)
                own = file.connections
        except Exception as error:  # the other splits may be whole
            self._damage[path.name] = first_line(error)
            return
        numbers = {connection.id: self._merge(connection) for connection in own}
        self._splits.append((path.name, file, numbers))
        if isinstance(file, McapFile):
            for key, channel in file.channels.items():
                schema = file.schemas.get(channel.schema_id)
                self.channels.setdefault(numbers[key], (channel, schema))

    def _readable(self, path: Path) -> Path:
        """The file itself, or a temporary copy: decompressed, or with SQLite's log played in."""
        log = path.with_name(path.name + "-wal")
        if not (_is_compressed(path) or (log.exists() and log.stat().st_size)):
            return path
        try:
            folder = self._cleanup.enter_context(TemporaryDirectory(prefix="focal-"))
            copy = Path(folder, uncompressed_name(path))
            if _is_compressed(path):
                with path.open("rb") as source, copy.open("wb") as target:
                    zstandard.ZstdDecompressor().copy_stream(source, target)
            else:
                shutil.copyfile(path, copy)
                shutil.copyfile(log, f"{copy}-wal")
                with closing(sqlite3.connect(copy)) as database:
                    database.execute("PRAGMA journal_mode = DELETE")
        except (zstandard.ZstdError, sqlite3.Error) as error:
            self._damage[path.name] = first_line(error)
        except OSError as error:
            cause = error.strerror
            raise FocalError(f"cannot unpack {path.name} into TMPDIR: {cause}") from error
        return copy

    def _merge(self, own: Connection) -> int:
        """The number of the bag's connection for one file's. QoS is as a player would offer it."""
        declared = [one.ext for one in self._declared if one.topic == own.topic and one.ext[1]]
        if declared and own.ext not in declared:
            own = own._replace(ext=ConnectionExtRosbag2(own.ext[0], declared[0][1]))  # type: ignore[arg-type]
        for index, known in enumerate(self.connections):
            if (known.topic, known.msgtype, known.ext) == (own.topic, own.msgtype, own.ext):
                self.connections[index] = known._replace(msgcount=known.msgcount + own.msgcount)
                return index
        digests = (one.digest for one in self._declared if one.msgtype == own.msgtype)
        digest = own.digest or next(digests, "")
        self.connections.append(own._replace(id=len(self.connections), digest=digest, owner=None))
        return self.connections[-1].id


def sqlite_uri_path(path: Path) -> Path:
    """rosbags puts a path into a URI as it is, where `#`, `?` and `%` would name another file."""
    return Path(quote(bytes(path.absolute())))


def _is_compressed(path: Path) -> bool:
    return uncompressed_name(path) != path.name


def _stored_messages(
    file: McapFile | Sqlite3Reader, keys: Collection[int]
) -> Iterator[tuple[int, int, bytes]]:
    if isinstance(file, McapFile):
        return file.messages(keys) if keys else iter(())
    chosen = [connection for connection in file.connections if connection.id in keys]
    return ((one.id, log_ns, data) for one, log_ns, data in file.messages(chosen))


def _connection_of(file: McapFile, channel: Channel) -> Connection:
    schema, definition = file.schemas.get(channel.schema_id), _NO_DEFINITION
    if schema and schema.encoding in _DEFINITIONS:
        text = schema.data.decode(errors="replace")
        definition = MessageDefinition(_DEFINITIONS[schema.encoding], text)
    qos = parse_qos(channel.metadata.get("offered_qos_profiles", ""))
    return Connection(
        channel.id,
        channel.topic,
        schema.name if schema else "",
        definition,
        channel.metadata.get("topic_type_hash", ""),
        file.counts[channel.id],
        ConnectionExtRosbag2(channel.message_encoding, qos),
        None,
    )


def _declared_topics(metadata: dict[str, Any]) -> list[Connection]:
    found = []
    for entry in metadata.get("topics_with_message_count") or ():
        with suppress(Exception):  # the storage describes the topic too
            topic = entry["topic_metadata"]
            qos = parse_qos(topic.get("offered_qos_profiles", ""))
            ext = ConnectionExtRosbag2(topic["serialization_format"], qos)
            name, digest = topic["name"], topic.get("type_description_hash", "")
            found.append(Connection(0, name, topic["type"], _NO_DEFINITION, digest, 0, ext, None))
    return found
