"""Room for camera frames in DDS, wherever the user has not set it up themselves."""

import os
import re
import shutil
from pathlib import Path

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")  # 2.x, 3.x
# Each of these picks Fast DDS's transports, or can, and our profile would replace its choice.
TRANSPORT_VARIABLES = (
    *PROFILE_VARIABLES,
    "FASTDDS_BUILTIN_TRANSPORTS",
    "FASTDDS_ENVIRONMENT_FILE",
    "ROS2_EASY_MODE",
)
_DEFAULT_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_UDP4_SERVER = re.compile(r"(UDPv4:\[[\w.-]+\]|[\w.-]*)(:\d+)?")
_STOCK_SEGMENT_BYTES, _LARGE_SEGMENT_BYTES = 2**19, 2**26
# Cyclone DDS asks the kernel for only 1 MB. With `max` it takes what it can get.
_CYCLONE = '<Internal><SocketReceiveBufferSize max="32MiB"/></Internal>'


def make_room_for_frames() -> None:
    """Call it before the first node is made. Each middleware ignores the other's variables."""
    if not os.environ.get("CYCLONEDDS_URI"):
        os.environ["CYCLONEDDS_URI"] = _CYCLONE
    if not _user_set_up_fast_dds():
        os.environ["FOCAL_SHM_SEGMENT_BYTES"] = str(_segment_bytes())
        use_fast_dds_profile("fastdds_udp.xml")


def use_fast_dds_profile(name: str) -> None:
    """Where only Fast DDS 3 is installed, the older variable earns a warning at every start."""
    prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    old, new = (
        any(Path(prefix, "share", package).is_dir() for prefix in prefixes)
        for package in ("fastrtps", "fastdds")
    )
    for variable in PROFILE_VARIABLES[1:] if new and not old else PROFILE_VARIABLES:
        os.environ[variable] = str(Path(__file__).with_name(name))


def _user_set_up_fast_dds() -> bool:
    if any(map(os.environ.get, TRANSPORT_VARIABLES)):
        return True
    skipped = os.environ.get("SKIP_DEFAULT_XML_FILE", "").startswith("1")
    if not skipped and any(map(os.path.exists, _DEFAULT_FILES)):
        return True
    # A discovery server on TCP or IPv6 moves the data there too. One on UDPv4 works with ours.
    servers = os.environ.get("ROS_DISCOVERY_SERVER", "").split(";")
    return not all(_UDP4_SERVER.fullmatch(server.strip()) for server in servers)


def _segment_bytes() -> int:
    """A quarter of what is free, since other nodes need theirs. Docker gives 64 MB in all."""
    free = shutil.disk_usage("/dev/shm").free if Path("/dev/shm").is_dir() else 0
    return min(max(free // 4, _STOCK_SEGMENT_BYTES), _LARGE_SEGMENT_BYTES)
