"""Completes the ROS wheels: mends their CMake files, and writes the messages that they lack.

Usage: complete_wheels.py FOLDER. The packages written there are for the wheels alone; a real
ROS has its own. tests/ros/test_interfaces.py pins their type hashes to upstream's.
"""

import re
import sys
from pathlib import Path

FIELDS = {
    "tf2_msgs": {"TFMessage": "geometry_msgs/TransformStamped[] transforms"},
    "vision_msgs": {
        "BoundingBox2D": "Pose2D center, float64 size_x, float64 size_y",
        "Classification": "std_msgs/Header header, ObjectHypothesis[] results",
        "Detection2D": "std_msgs/Header header, ObjectHypothesisWithPose[] results, "
        "BoundingBox2D bbox, string id",
        "Detection2DArray": "std_msgs/Header header, Detection2D[] detections",
        "ObjectHypothesis": "string class_id, float64 score",
        "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis, "
        "geometry_msgs/PoseWithCovariance pose",
        "Point2D": "float64 x, float64 y",
        "Pose2D": "Point2D position, float64 theta",
    },
}

MANIFEST = """<package format="3">
  <name>{name}</name><version>0.0.0</version><description>Stand-in for the wheels</description>
  <maintainer email="maintainers@focal-ros.example">focal_ros maintainers</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""

CMAKE = """cmake_minimum_required(VERSION 3.16)
project({name})
foreach(package ament_cmake rosidl_default_generators geometry_msgs std_msgs)
  find_package(${{package}} REQUIRED)
endforeach()
rosidl_generate_interfaces({name} {files} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
"""


def main(folder: Path) -> None:
    # These name an include folder of the machine that built the wheels.
    for export in Path(sys.prefix).glob("share/*/cmake/*_pyExport.cmake"):
        export.write_text(re.sub(r'"/opt/python/[^"]*"', '""', export.read_text()))
    for name, messages in FIELDS.items():
        package = folder / name
        (package / "msg").mkdir(parents=True, exist_ok=True)
        for message, fields in messages.items():
            (package / "msg" / f"{message}.msg").write_text(fields.replace(", ", "\n") + "\n")
        files = " ".join(f"msg/{message}.msg" for message in messages)
        (package / "CMakeLists.txt").write_text(CMAKE.format(name=name, files=files))
        (package / "package.xml").write_text(MANIFEST.format(name=name))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
