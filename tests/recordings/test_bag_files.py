"""Bags as recorders leave them, and what a copy keeps besides the messages."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import yaml
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from focal_ros.errors import FocalError
from focal_ros.recordings.bags.messages import messages, read_bag, write_bag
from focal_ros.recordings.sources import find_sources

STORE, STRING = get_typestore(Stores.ROS2_JAZZY), "std_msgs/msg/String"
NEVER = {"sec": 0, "nsec": 0}
QOS = {
    **{"history": "keep_last", "depth": 3, "reliability": "best_effort", "durability": "volatile"},
    **{"deadline": NEVER, "lifespan": NEVER, "liveliness": "automatic"},
    **{"liveliness_lease_duration": NEVER, "avoid_ros_namespace_conventions": False},
}


def payload(index, size=300):
    noise = np.random.default_rng(index).bytes(size).hex()
    return bytes(STORE.serialize_cdr(STORE.types[STRING](noise), STRING)) + b"end."


def write_mcap(path, indexes, compression="NONE", size=300, **options):
    """With Foxglove's writer. Log times are the indexes."""
    path.parent.mkdir(exist_ok=True)
    writer = McapWriter(
        str(path), **{"chunk_size": 2000, "compression": CompressionType[compression]} | options
    )
    writer.start("ros2")
    schema = writer.register_schema(STRING, "ros2msg", b"string data")
    channel = writer.register_channel("/text", "cdr", schema, {"owner": "me"})
    writer.add_attachment(1, 2, "calibration.yaml", "text/yaml", b"fx: 500")
    writer.add_metadata("robot", {"serial": "7"})
    for index in indexes:
        writer.add_message(channel, index, payload(index, size), 1000 + index, 50 + index)
    writer.finish()
    return path


def write_rosbag(path, indexes, storage=StoragePlugin.MCAP, mode=CompressionMode.NONE):
    writer = Writer(path, version=9, storage_plugin=storage)
    writer.set_compression(mode, CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/text", STRING, typestore=STORE)
        for index in indexes:
            writer.write(connection, index, payload(index))
    return path


def edit_metadata(bag, edit):
    whole = yaml.safe_load((bag / "metadata.yaml").read_text())
    edit(whole["rosbag2_bagfile_information"])
    (bag / "metadata.yaml").write_text(yaml.dump(whole))


def read(path, size=300):
    """The indexes of the messages, each of which must be exact, and the damage."""
    (source,) = find_sources([path])
    with read_bag(source.path) as bag:
        found = [(log_ns, data) for _, log_ns, data in messages(bag)]
        assert all(data == payload(int(log_ns), size) for log_ns, data in found)
        return [log_ns for log_ns, _ in found], "; ".join(bag.damage)


def copy(path, output):
    with read_bag(path) as bag, write_bag(output, bag) as written:
        for message in messages(bag):
            written.write(*message)
    return output


@pytest.mark.parametrize("chunked", [True, False])
@given(share=st.floats(0.01, 0.999), zeros=st.sampled_from([0, 4096]))
def test_every_whole_message_of_a_cut_mcap_is_read(tmp_path, chunked, share, zeros):
    path = write_mcap(tmp_path / "drive/drive_0.mcap", range(20), use_chunking=chunked)
    data = path.read_bytes()[: round(share * path.stat().st_size)]
    path.write_bytes(data + bytes(zeros))
    found, damage = read(path.parent)
    assert found == [index for index in range(20) if payload(index) in data]
    assert damage == "drive_0.mcap: it is cut off"


@pytest.mark.parametrize("compression", ["LZ4", "ZSTD"])
def test_a_compressed_chunk_is_read_up_to_the_cut(tmp_path, compression):
    path = write_mcap(tmp_path / "a.mcap", range(20), compression, 50_000, chunk_size=2**22)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    found, damage = read(path, 50_000)
    assert found == list(range(len(found))) and len(found) >= 8 and "cut off" in damage


@pytest.mark.parametrize("compression", ["NONE", "ZSTD"])
def test_a_damaged_chunk_costs_only_its_own_messages(tmp_path, compression):
    path = write_mcap(tmp_path / "a.mcap", range(20), compression)
    with path.open("r+b") as file:
        chunk = make_reader(file).get_summary().chunk_indexes[2]
        file.seek(chunk.chunk_start_offset + chunk.chunk_length // 2)
        file.write(b"rot")
    found, damage = read(path)
    lost = range(chunk.message_start_time, chunk.message_end_time + 1)
    assert found == [index for index in range(20) if index not in lost] and "damaged" in damage


@pytest.mark.parametrize("options", [{}, {"use_chunking": False}, {"use_statistics": False}])
@given(order=st.permutations(range(12)))
def test_messages_come_in_order_of_time(tmp_path, options, order):
    assert read(write_mcap(tmp_path / "a.mcap", order, **options)) == (list(range(12)), "")


@pytest.mark.parametrize("storage", StoragePlugin)
def test_an_empty_storage_identifier_and_edited_qos(tmp_path, storage):
    def edit(metadata):
        metadata["storage_identifier"] = ""
        metadata["topics_with_message_count"][0]["topic_metadata"]["offered_qos_profiles"] = [QOS]

    edit_metadata(bag := write_rosbag(tmp_path / "bag", range(3), storage), edit)
    assert read(bag) == ([0, 1, 2], "")
    with Reader(copy(bag, tmp_path / "copy")) as reader:
        (offered,) = reader.connections[0].ext.offered_qos_profiles
        assert (offered.depth, offered.reliability.name) == (3, "BEST_EFFORT")
        assert [data for _, _, data in reader.messages()] == [payload(i) for i in range(3)]


@pytest.mark.parametrize("mode", [CompressionMode.FILE, CompressionMode.MESSAGE])
@pytest.mark.parametrize("storage", StoragePlugin)
def test_compressed_splits_with_no_metadata_are_one_bag(tmp_path, storage, mode):
    (bag := tmp_path / "in/renamed").mkdir(parents=True)
    for index in range(11):  # the last was still being written, so is not compressed as a file
        plain = index == 10 and mode == CompressionMode.FILE
        name = f"drive_{index}"
        split = write_rosbag(
            tmp_path / name, [index], storage, CompressionMode.NONE if plain else mode
        )
        shutil.move(next(split.glob("drive*")), bag)
    assert read(tmp_path / "in") == (list(range(11)), "")
    with Reader(copy(bag, tmp_path / "copy")) as reader:
        assert reader.compression_mode == mode.name.lower()
        assert [data for _, _, data in reader.messages()] == [payload(i) for i in range(11)]


def test_a_split_that_was_being_compressed_is_read_once(tmp_path):
    path = write_mcap(tmp_path / "drive/drive_0.mcap", range(5))
    path.with_suffix(".mcap.zstd").write_bytes(zstandard.compress(path.read_bytes())[:99])
    (tmp_path / "drive/drive_1.mcap").touch()
    (tmp_path / "drive/metadata.yaml").touch()
    assert read(path.parent) == ([0, 1, 2, 3, 4], "drive_1.mcap: it is empty, or not an MCAP file")


def test_recordings_that_share_a_folder_stay_apart(tmp_path):
    for name in "run_1.mcap", "run_2.mcap":
        write_mcap(tmp_path / name, [0])
    assert [str(source.stem) for source in find_sources([tmp_path])] == ["run_1", "run_2"]


def test_a_missing_split_is_reported_and_a_bag_with_none_refused(tmp_path):
    bag = write_rosbag(tmp_path / "bag", range(2))
    edit_metadata(bag, lambda metadata: metadata["relative_file_paths"].append("bag_1.mcap"))
    assert read(bag) == ([0, 1], "bag_1.mcap: it is missing")
    (bag / "bag.mcap").write_text("not this")
    with pytest.raises(FocalError, match=r"not a bag.*not an MCAP"):
        read(bag)


def test_messages_that_are_still_in_sqlites_log_are_read(tmp_path):
    bag = write_rosbag(tmp_path / "bag", [0], StoragePlugin.SQLITE3)
    with closing(sqlite3.connect(bag / "bag.db3")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("INSERT INTO messages VALUES (2, 1, 1, ?)", [payload(1)])
        database.commit()
        shutil.copytree(bag, tmp_path / "power lost")
    assert read(tmp_path / "power lost") == ([0, 1], "")


def test_a_sqlite_bag_may_have_any_name(tmp_path):
    bag = write_rosbag(tmp_path / "bag", [0], StoragePlugin.SQLITE3)
    assert read(copy(bag, tmp_path / "run #2? 50%25")) == ([0], "")


@pytest.mark.parametrize("compression", ["NONE", "LZ4", "ZSTD"])
@pytest.mark.parametrize("cut", [0, 30])
def test_a_copy_keeps_all_that_mcap_records(tmp_path, compression, cut):
    path = write_mcap(tmp_path / "in.mcap", range(9), compression)
    path.write_bytes(path.read_bytes()[: -cut or None])
    with (copy(path, tmp_path / "out") / "out.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        stored = {chunk.compression for chunk in reader.get_summary().chunk_indexes}
        assert stored == {compression.lower().replace("none", "")}
        (attachment,) = reader.iter_attachments()
        assert [*vars(attachment).values()] == [1, 2, "calibration.yaml", "text/yaml", b"fx: 500"]
        assert {one.name: one.metadata for one in reader.iter_metadata()}["robot"] == {
            "serial": "7"
        }
        schemas, channels, found = zip(*reader.iter_messages(), strict=True)
    assert [(one.log_time, one.publish_time, one.sequence) for one in found] == [
        (index, 1000 + index, 50 + index) for index in range(9)
    ]
    assert (schemas[0].data, channels[0].metadata["owner"]) == (b"string data", "me")


def test_a_channel_that_is_not_ros_is_copied_as_it_is(tmp_path):
    writer = McapWriter(str(tmp_path / "in.mcap"))
    writer.start()
    schema = writer.register_schema("acme.Status", "protobuf", b"\xff\x00")
    writer.add_message(writer.register_channel("status", "protobuf", schema), 5, b"\x08\x01", 5)
    writer.add_message(writer.register_channel("log", "json", 0), 6, b"{}", 6)
    writer.finish()
    with (copy(tmp_path / "in.mcap", tmp_path / "out") / "out.mcap").open("rb") as file:
        (schema, _, status), (none, channel, log) = make_reader(file).iter_messages()
    assert (schema.encoding, schema.data, status.data) == ("protobuf", b"\xff\x00", b"\x08\x01")
    assert (none, channel.message_encoding, log.data) == (None, "json", b"{}")
