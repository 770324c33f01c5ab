"""Robust robot perception by minimising a foundation-model energy.

In a colcon workspace rosidl owns the installed copy of this file, so it holds no API.
"""

from pkgutil import extend_path

# Finds the generated `focal_ros.msg` when the source tree comes first on the path.
__path__ = extend_path(__path__, __name__)
