import argparse
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from focal_ros.cli.options import add_settings, read_settings
from focal_ros.energy.label_files import MAX_LABELS, chosen_labels
from focal_ros.errors import FocalError
from focal_ros.io.files import read_yaml, whole_file
from focal_ros.settings.canonicalizer import NodeSettings
from focal_ros.settings.model import ModelSettings


def parse(*words):
    parser = argparse.ArgumentParser()
    add_settings(parser, NodeSettings)
    return read_settings(parser.parse_args(words), NodeSettings)


def test_flags_override_the_file_which_overrides_the_defaults(tmp_path):
    config = tmp_path / "settings.yaml"
    config.write_bytes(b"\xef\xbb\xbftop_k: 2\r\n\r\npreset: Paper\r\nautostart: true\r\n")
    settings = parse(
        "--config", str(config), "--top-k", "3", "--transforms", "Roll, color,", "--no-autostart"
    )
    assert (settings.top_k, settings.preset, settings.autostart) == (3, "paper", False)
    assert settings.transforms == ("roll", "color") and settings.hold_s == NodeSettings().hold_s


def test_a_label_flag_overrides_the_files_names_and_may_be_a_pipe(tmp_path):
    (config := tmp_path / "settings.yaml").write_text("label_names: [dog]\ntop_k:\n")
    reader, writer = os.pipe()
    os.write(writer, b"cat\nmug, white\n")
    os.close(writer)
    settings = parse("--config", str(config), f"--labels=/dev/fd/{reader}")
    os.close(reader)
    assert chosen_labels(settings) == ("cat", "mug, white")


def test_a_ros_parameter_file_of_one_node_is_read(tmp_path):
    (config := tmp_path / "ros.yaml").write_text("/**:\n  ros__parameters:\n    top_k: 2\n")
    assert parse("--config", str(config)).top_k == 2
    config.write_text(config.read_text() + "other:\n  ros__parameters:\n    top_k: 3\n")
    with pytest.raises(FocalError, match="one node's parameters"):
        parse("--config", str(config))


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"top_k": -1}, "top_k -1.*greater than or equal to 0"),
        ({"transforms": "spin"}, "'rotation', 'roll', 'color' or 'contrast'"),
        ({"lables": "x"}, "unknown setting 'lables'.*labels"),
        ({"hold_s": "nan"}, "hold_s.*finite"),
        ({"cameras": ["a", "a"]}, "listed twice"),
        ({"cameras": ["front left"]}, "not a ROS namespace"),
    ],
)
def test_a_bad_setting_gets_one_line_that_names_it(values, cause):
    with pytest.raises(FocalError, match=cause) as raised:
        NodeSettings(**values)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\na: 2\n", "line 2 repeats 'a'"),
        ("[" * 5000, "nested deeper"),
        ("a: [1", "line 1"),
        ("a: 2025-13-01", "month"),
    ],
)
def test_bad_yaml_is_refused_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(FocalError, match=cause):
        read_yaml(path, "file")


def labels_of(folder, content):
    (path := folder / "labels.txt").write_bytes(content)
    return chosen_labels(ModelSettings(labels=str(path)))


names = st.lists(
    st.from_regex(r"[a-zé猫$,}][a-z{}#]*( [a-z]+)?", fullmatch=True),
    min_size=1,
    max_size=6,
    unique=True,
)


@given(names, st.sampled_from(["\n", "\r\n", "\r", " \n\n\t"]), st.sampled_from(["", "\ufeff"]))
def test_a_label_file_reads_the_same_however_it_was_saved(tmp_path, names, ending, mark):
    text = mark + ending.join([*names, names[0].upper()]) + ending
    assert labels_of(tmp_path, text.encode()) == tuple(names)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n \n", "holds no labels"),
        ("cat\ndog".encode("utf-16"), "not UTF-8"),
        ("cat\ndog".encode("utf-16-le"), "UTF-8"),
        (b"cat\n" + b"x" * 400, "line 2"),
        (b'["cat", "dog"]', "JSON or YAML"),
        (b"path: coco\nnames:\n  0: cat", "JSON or YAML"),
        (b"- cat\n- dog", "JSON or YAML"),
        ("\n".join(map(str, range(MAX_LABELS + 1))).encode(), "limit of 50000"),
    ],
    ids=["empty", "utf-16", "utf-16-le", "long", "json", "yolo", "yaml", "many"],
)
def test_a_bad_label_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(FocalError, match=cause):
        labels_of(tmp_path, content)


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "kept.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [(one.name, one.read_text()) for one in tmp_path.iterdir()] == [("kept.txt", "old")]
