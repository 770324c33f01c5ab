"""MCAP files, read as far as they are whole: a recorder that loses power leaves no index."""

import heapq
import io
import struct
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import lz4.frame
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Attachment, Channel, Metadata, Schema
from mcap.writer import MCAP0_MAGIC

from focal_ros.errors import FocalError

MAX_RECORD_BYTES = 2**31
_RECORD = struct.Struct("<BQ")  # opcode, length
_MESSAGE = struct.Struct("<HIQQ")  # channel, sequence, log time, publish time
_CHUNK = struct.Struct("<16xQII")  # uncompressed size, checksum, length of the compression's name
_RUN_BYTES = 2**20  # messages outside chunks are read this many at a time
_SECTOR_BYTES = 512


class LogTime(int):
    """A log time in ns. It carries what else MCAP records of a message, for a copy to keep."""

    publish_ns: int
    sequence: int

    @classmethod
    def of(cls, log_ns: int, publish_ns: int, sequence: int = 0) -> Self:
        time = cls(log_ns)
        time.publish_ns, time.sequence = publish_ns, sequence
        return time


class _Span(NamedTuple):
    """A chunk, or a run of messages outside any."""

    first_ns: int
    start: int
    end: int
    channels: Collection[int]  # empty if the index does not say


class McapFile:
    def __init__(self, path: Path) -> None:
        self.schemas: dict[int, Schema] = {}
        self.channels: dict[int, Channel] = {}
        self.counts = Counter[int]()  # messages, by channel
        self.compression = ""  # of its chunks
        self.damage: str | None = None  # the first that was met
        self._path = path
        self._spans: list[_Span] = []
        self._extras: list[tuple[int, int]] = []  # where attachments and metadata start and end
        with path.open("rb") as file:
            if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
                raise FocalError("it is empty, or not an MCAP file")
            if not self._read_index(file):
                self._scan(file)

    def messages(self, channels: Collection[int]) -> Iterator[tuple[int, LogTime, bytes]]:
        """(channel, log time, data) in order of time. Only chunks that overlap are held."""
        waiting: list[tuple[LogTime, int, int, bytes]] = []
        order = count()
        with self._path.open("rb") as file:
            for span in sorted(self._spans, key=lambda span: span[:2]):
                if span.channels and not any(channel in span.channels for channel in channels):
                    continue
                while waiting and waiting[0][0] <= span.first_ns:
                    time, _, channel, data = heapq.heappop(waiting)
                    yield channel, time, data
                for opcode, body in self._records(file, span.start, span.end):
                    if opcode == Opcode.MESSAGE:
                        channel, sequence, log_ns, publish_ns = _MESSAGE.unpack_from(body)
                        if channel in channels:
                            time = LogTime.of(log_ns, publish_ns, sequence)
                            data = bytes(body[_MESSAGE.size :])
                            heapq.heappush(waiting, (time, next(order), channel, data))
        yield from ((channel, time, data) for time, _, channel, data in sorted(waiting))

    def extras(self) -> Iterator[Attachment | Metadata]:
        with self._path.open("rb") as file:
            for start, end in self._extras:
                for opcode, body in self._records(file, start, end):
                    kind = Attachment if opcode == Opcode.ATTACHMENT else Metadata
                    if record := self._parse(kind, body, start):
                        yield record

    def _read_index(self, file: IO[bytes]) -> bool:
        """False if the file has no summary, or one that leaves something out."""
        try:
            file.seek(0)
            summary = SeekingReader(file).get_summary()
        except Exception:  # by what lies where the footer should be
            return False
        if not (summary and (totals := summary.statistics) and summary.chunk_indexes):
            return False
        extras: list[Any] = [*summary.attachment_indexes, *summary.metadata_indexes]
        if (
            len(extras) < totals.attachment_count + totals.metadata_count
            or sum(totals.channel_message_counts.values()) < totals.message_count
            or not set(summary.channels) >= set(totals.channel_message_counts)
            or not {0, *summary.schemas} >= {one.schema_id for one in summary.channels.values()}
        ):
            return False
        self.schemas, self.channels = summary.schemas, summary.channels
        self.counts.update(totals.channel_message_counts)
        self._extras = sorted((extra.offset, extra.offset + extra.length) for extra in extras)
        for chunk in summary.chunk_indexes:
            start, channels = chunk.chunk_start_offset, tuple(chunk.message_index_offsets)
            span = _Span(chunk.message_start_time, start, start + chunk.chunk_length, channels)
            self._spans.append(span)
            self.compression = self.compression or chunk.compression
        return True

    def _scan(self, file: IO[bytes]) -> None:
        size, start = _written_bytes(file), len(MCAP0_MAGIC)
        while start + _RECORD.size <= size:
            file.seek(start)
            opcode, length = _RECORD.unpack(file.read(_RECORD.size))
            if opcode in (Opcode.DATA_END, Opcode.FOOTER):
                file.seek(size - len(MCAP0_MAGIC))
                if file.read() == MCAP0_MAGIC:
                    return
                break
            end = start + _RECORD.size + length
            if not opcode or (end > size and opcode != Opcode.CHUNK):
                break
            if opcode in (Opcode.ATTACHMENT, Opcode.METADATA):
                self._extras.append((start, end))
            elif opcode != Opcode.MESSAGE_INDEX:
                self.damage = self.damage or ("it is cut off" if end > size else None)
                self._index(file, start, min(end, size))
            start = end
        self.damage = self.damage or "it is cut off"

    def _index(self, file: IO[bytes], start: int, end: int) -> None:
        times, channels = [], set()
        for opcode, body in self._records(file, start, end):
            if opcode == Opcode.MESSAGE:
                channel, _, log_ns, _ = _MESSAGE.unpack_from(body)
                self.counts[channel] += 1
                times.append(log_ns)
                channels.add(channel)
            elif opcode == Opcode.SCHEMA and (schema := self._parse(Schema, body, start)):
                self.schemas[schema.id] = schema
            elif opcode == Opcode.CHANNEL and (found := self._parse(Channel, body, start)):
                self.channels[found.id] = found
        if times and self._spans and end - self._spans[-1].start <= _RUN_BYTES:
            last = self._spans[-1]
            if last.end == start:
                start = self._spans.pop().start
                times.append(last.first_ns)
                channels.update(last.channels)
        if times:
            self._spans.append(_Span(min(times), start, end, channels))

    def _records(self, file: IO[bytes], start: int, end: int) -> Iterator[tuple[int, memoryview]]:
        """(opcode, body) of the whole records in that part of the file, with chunks opened."""
        file.seek(start)
        data = file.read(min(end - start, MAX_RECORD_BYTES))
        try:
            for opcode, body, whole in _split(data):
                inner = _split(self._unpack(body, whole)) if opcode == Opcode.CHUNK else None
                for one in inner or [(opcode, body, whole)]:
                    if not one[2] or (one[0] == Opcode.MESSAGE and len(one[1]) < _MESSAGE.size):
                        raise ValueError("a record is cut short")
                    yield one[:2]
        except (ValueError, RuntimeError, struct.error, zstandard.ZstdError):
            self.damage = self.damage or f"it is damaged after byte {start}"

    def _unpack(self, chunk: memoryview, whole: bool) -> bytes | memoryview:
        """A chunk's records; of a cut one, as many bytes as are there."""
        size, checksum, name_length = _CHUNK.unpack_from(chunk)
        name_end = _CHUNK.size + name_length
        name, stored = str(chunk[_CHUNK.size : name_end], "ascii"), chunk[name_end + 8 :]
        if size > MAX_RECORD_BYTES or name not in ("", "lz4", "zstd"):
            raise ValueError("the chunk's header is damaged")
        data: bytes | memoryview = stored[:size]
        if name == "lz4":
            data = lz4.frame.LZ4FrameDecompressor().decompress(stored, size)
        elif name == "zstd":
            data = zstandard.ZstdDecompressor().stream_reader(stored).read(size)
        if whole and (len(data) != size or checksum not in (0, checksum and zlib.crc32(data))):
            raise ValueError("the chunk does not match its checksum")
        self.compression = self.compression or name
        return data

    def _parse(self, kind: Any, body: memoryview, start: int) -> Any:
        with suppress(Exception):  # struct, Unicode and mcap errors, by where the damage is
            return kind.read(ReadDataStream(io.BytesIO(body)))
        self.damage = self.damage or f"it is damaged after byte {start}"
        return None


def _split(data: bytes | memoryview) -> Iterator[tuple[int, memoryview, bool]]:
    """(opcode, body, whether all of it is there) of each record."""
    view, start = memoryview(data), 0
    while start < len(view):
        opcode, length = _RECORD.unpack_from(view, start)
        if not opcode:
            raise ValueError("zeros in place of a record")
        start += _RECORD.size + length
        yield opcode, view[start - length : start], start <= len(view)


def _written_bytes(file: IO[bytes]) -> int:
    """The file's size, less the zeros that stand where a power loss kept data off the disk."""
    end = size = file.seek(0, io.SEEK_END)
    while end:
        start = file.seek(max(0, end - _RUN_BYTES))
        end = start + len(file.read(end - start).rstrip(b"\0"))
        if end > start:
            break
    return end if size - end >= _SECTOR_BYTES else size
