#!/usr/bin/env bash
# Prints the Python to build with: that of a sourced ROS's rclpy, or the one in .python-version.
set -u
version=$(tr -d '[:space:]' < "$(dirname "$0")/../.python-version")
reason="" folders=()
IFS=: read -ra prefixes <<< "${ROS_DISTRO:+${AMENT_PREFIX_PATH:-}}"
for prefix in "${prefixes[@]}"; do
    for rclpy in "$prefix"/{,local/}lib/python3.*/*-packages/rclpy; do
        [[ -d $rclpy && $rclpy =~ /python(3\.[0-9]+)/[a-z]+-packages/rclpy$ ]] || continue
        # Another build of the same version would not see the libraries that ROS installed.
        version=${BASH_REMATCH[1]} folders=("$prefix/bin" /usr/bin)
        reason=", which the sourced ROS $ROS_DISTRO was built for"
        break 2
    done
done
if (( ${version#3.} < 12 )); then
    echo "focal_ros needs Python 3.12 or later, not $version$reason: use Jazzy or later." >&2
    exit 1
fi
IFS=: read -ra searched <<< "$PATH"
for folder in "${folders[@]}" "${searched[@]}"; do
    # Running it tells a working Python from a version manager's empty shim, or one with no venv.
    "$folder/python$version" -c 'import ensurepip, sys, venv; print(sys._base_executable)' \
        2> /dev/null && exit
done
echo "Install Python $version with its venv module$reason (apt: python$version-venv)." >&2
exit 1
