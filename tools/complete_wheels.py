"""Completes the ROS wheels: mends their CMake files, and writes the messages that they lack.

Usage: complete_wheels.py FOLDER. The packages written there are for the wheels alone; a real
ROS has its own. tests/nodes/test_interfaces.py pins their type hashes to upstream's.
"""

import re
import sys
from pathlib import Path

import yaml

MANIFEST = """<package format="3">
  <name>{name}</name><version>0.0.0</version><description>Stand-in for the wheels</description>
  <maintainer email="maintainers@focal-ros.example">focal_ros maintainers</maintainer>
  <license>Apache-2.0</license>
  {depends}
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""

CMAKE = """cmake_minimum_required(VERSION 3.16)
project({name})
set(CMAKE_UNITY_BUILD ON)  # several times faster
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
foreach(package ament_cmake rosidl_default_generators {needs})
  find_package(${{package}} REQUIRED)
endforeach()
rosidl_generate_interfaces({name} {files} DEPENDENCIES {needs})
set_property(TARGET {name}__rosidl_generator_c {name}__rosidl_typesupport_introspection_cpp
  PROPERTY UNITY_BUILD OFF)  # their files clash
ament_package()
"""


def main(folder: Path) -> None:
    # These name an include folder of the machine that built the wheels.
    for export in Path(sys.prefix).glob("share/*/cmake/*_pyExport.cmake"):
        export.write_text(re.sub(r'"/opt/python/[^"]*"', '""', export.read_text()))
    packages = yaml.safe_load(Path(__file__).with_name("wheel_interfaces.yaml").read_text())
    for name, interfaces in packages.items():
        package, files = folder / name, []
        for interface, fields in interfaces.items():
            files.append(f"{interface}.{interface.partition('/')[0]}")
            (package / interface).parent.mkdir(parents=True, exist_ok=True)
            (package / files[-1]).write_text(fields.replace(", ", "\n") + "\n")
        needs = sorted(set(re.findall(r"(\w+)/", " ".join(interfaces.values()))))
        cmake = CMAKE.format(name=name, files=" ".join(files), needs=" ".join(needs))
        depends = "".join(f"<depend>{other}</depend>" for other in needs)
        (package / "CMakeLists.txt").write_text(cmake)
        (package / "package.xml").write_text(MANIFEST.format(name=name, depends=depends))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
