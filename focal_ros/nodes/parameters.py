"""ROS parameters, derived from the settings' declarations."""

import array
import sys
from collections.abc import Callable, Iterable
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from focal_ros.errors import FocalError
from focal_ros.settings.base import Declaration, Settings


class Parameters[SomeSettings: Settings]:
    """Declares every setting on a node, and keeps `settings` as their current snapshot.

    Only the class's `live` settings can be changed. `on_change` sees the new snapshot first,
    and refuses it by raising `FocalError`.
    """

    def __init__(
        self,
        node: Node,
        kind: type[SomeSettings],
        on_change: Callable[[SomeSettings], None] = lambda _: None,
    ) -> None:
        self._names = set(kind.model_fields)
        self._on_change = on_change
        try:
            declared = [_declare(node, one, one.name in kind.live) for one in kind.declarations()]
        except ParameterException as error:
            raise FocalError(f"invalid parameter: {error}") from None
        self.settings = kind(**self._values(declared))
        for name in node._parameter_overrides:
            if not node.has_parameter(name) and not name.startswith("qos_overrides."):
                node.get_logger().warning(f"ignoring the unknown parameter '{name}'")
        node.add_on_set_parameters_callback(self._set)

    def _values(self, parameters: Iterable[Parameter]) -> dict[str, Any]:
        return {
            one.name: list(one.value) if isinstance(one.value, array.array) else one.value
            for one in parameters
            if one.name in self._names
        }

    def _set(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            if values := self._values(parameters):
                changed = self.settings.changed(**values)
                self._on_change(changed)
                self.settings = changed
        except FocalError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


def _declare(node: Node, setting: Declaration, live: bool) -> Parameter:
    # Dynamic typing leaves the check to the settings, which take 1 for 1.0 and "a,b" for a list.
    descriptor = ParameterDescriptor(
        description=setting.description, read_only=not live, dynamic_typing=True
    )
    if setting.choices:
        descriptor.additional_constraints = "one of: " + ", ".join(setting.choices)
    if (setting.low, setting.high) != (None, None):
        low = -sys.maxsize if setting.low is None else setting.low
        high = sys.maxsize if setting.high is None else setting.high
        limits = {"from_value": setting.kind(low), "to_value": setting.kind(high)}
        if setting.kind is int:
            descriptor.integer_range = [IntegerRange(**limits)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(**limits)]
    default = setting.default
    if setting.many:  # ROS cannot type an empty list, so an empty text stands for one
        default = list(default) or [""]
    return node.declare_parameter(setting.name, default, descriptor)
