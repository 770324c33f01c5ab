"""What a lifecycle node needs beyond rclpy's: refusing transitions, and freeing its models."""

import ctypes
import gc
import sys
from typing import Any

from rclpy.lifecycle import LifecycleNode


def refuse_invalid_transitions(node: LifecycleNode) -> None:
    """Jazzy's rclpy raises out of the executor when an id does not fit the current state."""
    service = node._service_change_state
    change_state = service.callback

    def checked(request: Any, response: Any) -> Any:
        machine, wanted = node._state_machine, request.transition
        valid = {label: number for number, label, *_ in machine.available_transitions}
        if wanted.label in valid if wanted.label else wanted.id in valid.values():
            return change_state(request, response)
        node.get_logger().warning(
            f"refused transition {wanted.label or wanted.id}: the node is "
            f"{machine.current_state[1]}, which allows {', '.join(valid) or 'none'}"
        )
        response.success = False
        return response

    service.callback = checked


def free_memory() -> None:
    """Returns dropped models to the system. It takes about 0.1 s, so not while frames flow.

    A subscription and the owner of its callback refer to each other, so only the cycle collector
    frees them and the model behind them. That counts Python objects, not the megabytes of native
    weights, and may not come round for hours.
    """
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc keeps freed pages
        trim(0)
