"""Starting, spinning and stopping a node's process."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from typing import NoReturn

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from focal_ros.errors import FocalError, first_line
from focal_ros.nodes.dds import make_room_for_frames


def run(make_node: Callable[[], Node]) -> NoReturn:
    """Spins a node until SIGINT, SIGTERM or SIGHUP, then exits the process.

    A node's `stop()`, if it has one, is called while it still spins, so it can halt a robot.
    A `FocalError` from its constructor or a callback is logged as one line.
    """
    make_room_for_frames()
    endings = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        endings.append(signal.SIGHUP)
    for number in endings:
        signal.signal(number, signal.default_int_handler)
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # a missing parameter file, say
        sys.exit(f"cannot start ROS: {first_line(error)}")
    executor = SingleThreadedExecutor()
    failed = threading.Event()

    def report(error: Exception) -> None:
        cause = str(error) if isinstance(error, FocalError) else traceback.format_exc()
        get_logger("focal_ros").fatal(cause)
        failed.set()

    def spin() -> None:
        while rclpy.ok():  # also after a callback has failed, since `stop()` needs the executor
            try:
                executor.spin()
                return
            except Exception as error:
                if rclpy.ok() and not failed.is_set():
                    report(error)

    node = None
    try:
        node = make_node()
        executor.add_node(node)
        threading.Thread(target=spin, daemon=True).start()
        # A signal may land on any thread; waking now and then lets its handler run here.
        while not failed.wait(0.1):
            pass
    except KeyboardInterrupt:
        pass
    except Exception as error:
        report(error)
    # A terminal and a launcher may each send one; the second must not cut the stop short.
    for number in endings:
        signal.signal(number, signal.SIG_IGN)
    if stop := getattr(node, "stop", None):
        stop()
    status = int(failed.is_set())
    executor.shutdown(timeout_sec=0.2)
    rclpy.shutdown()
    if node is not None:
        node.destroy_node()
    sys.stdout.flush()
    os._exit(status)  # a worker may be deep in a model pass, which cannot be interrupted
