import json
import os
from pathlib import Path

import pytest

from focal_ros.canonicalizer.step import Basis
from focal_ros.msg import CanonicalTransform

UPSTREAM = {
    "tf2_msgs/msg/TFMessage": "e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087",
    "vision_msgs/msg/Classification": "f74db28d0eaef3afb78f48bf2161cd709a1383a0309d3454383b25be11345143",  # noqa: E501
    "vision_msgs/msg/Detection2DArray": "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",  # noqa: E501
}


@pytest.mark.parametrize("name", UPSTREAM)
def test_the_messages_built_for_the_wheels_are_upstreams(name):
    prefixes = os.environ["AMENT_PREFIX_PATH"].split(os.pathsep)
    path = next(filter(Path.exists, (Path(one, "share", f"{name}.json") for one in prefixes)))
    hashes = {
        one["type_name"]: one["hash_string"] for one in json.loads(path.read_text())["type_hashes"]
    }
    assert hashes[name] == f"RIHS01_{UPSTREAM[name]}"


def test_the_verdicts_have_the_messages_numbers():
    assert {one.name: getattr(CanonicalTransform, one.name) for one in Basis} == Basis.__members__
