"""Real node processes and a probe node, on a private ROS domain of this machine."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil
import rclpy
import yaml
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions

from focal_ros.nodes.dds import TRANSPORT_VARIABLES, use_fast_dds_profile

ROOT = Path(__file__).resolve().parents[1]


def installed(executable: str) -> Path:
    """The path of one of the built package's executables."""
    for prefix in os.environ["AMENT_PREFIX_PATH"].split(os.pathsep):
        if (path := Path(prefix, "lib/focal_ros", executable)).exists():
            return path
    raise FileNotFoundError(f"{executable} is not built; run `make build`")


def claim_domain() -> tuple[int, socket.socket]:
    """A ROS domain that nothing on this machine uses, held until the socket is closed."""
    ports = {one.laddr.port for one in psutil.net_connections("udp") if one.laddr}
    taken = {(port - 7400) // 250 for port in ports}  # as RTPS assigns them
    for step in range(100):
        domain = 1 + (os.getpid() + step) % 100
        if domain not in taken:
            claim = socket.socket(socket.AF_UNIX)
            try:  # an abstract name: one holder at a time, and gone with its process
                claim.bind(f"\0focal_ros-domain-{domain}")
                return domain, claim
            except OSError:
                claim.close()
    raise RuntimeError("every ROS domain from 1 to 100 is in use")


class Process:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str], log: Path) -> None:
        self._log = log
        with log.open("w") as file:
            self.popen = subprocess.Popen(
                command, env=environment, stdout=file, stderr=subprocess.STDOUT, cwd=ROOT
            )

    @property
    def output(self) -> str:
        return self._log.read_text()

    def interrupt(self, timeout_s: float = 5.0) -> int:
        """Sends Ctrl-C and returns the exit status; kills the process if it takes too long."""
        self.popen.send_signal(signal.SIGINT)
        try:
            return self.popen.wait(timeout_s)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            return self.popen.wait()


class Rig:
    """A context in which `node` spins on its own thread. Leaving it ends what it started."""

    def __enter__(self) -> "Rig":
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        domain, self._claim = claim_domain()
        os.environ["ROS_DOMAIN_ID"] = str(domain)
        for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", *TRANSPORT_VARIABLES):
            os.environ.pop(name, None)
        self.environment = dict(os.environ, PYTHONUNBUFFERED="1")
        self.environment["PYTHONPATH"] = f"{ROOT}{os.pathsep}{os.environ.get('PYTHONPATH', '')}"
        use_fast_dds_profile("fastdds.xml")  # for the probe; children start as they do for users
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("probe", context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self._spinner = threading.Thread(target=self.executor.spin, daemon=True)
        self._spinner.start()
        self._folder = tempfile.TemporaryDirectory()
        self._clients: dict[str, Any] = {}
        self.processes: list[Process] = []
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self.processes):
            process.interrupt()
        self.executor.shutdown(timeout_sec=5)
        self._spinner.join(5)
        self.node.destroy_node()
        self.context.shutdown()
        self._folder.cleanup()
        self._claim.close()

    def start(
        self,
        executable: str,
        parameters: Mapping[str, Any] | None = None,
        remaps: Mapping[str, str] | None = None,
        namespace: str = "/",
    ) -> Process:
        """Starts one of the package's executables, or a module such as `benchmarks.camera`."""
        program = ["-m", executable] if "." in executable else [str(installed(executable))]
        command = [sys.executable, *program, "--ros-args", "-r", f"__ns:={namespace}"]
        stem = Path(self._folder.name, str(len(self.processes)))
        if parameters:
            file = stem.with_suffix(".yaml")
            file.write_text(yaml.safe_dump({"/**": {"ros__parameters": dict(parameters)}}))
            command += ["--params-file", str(file)]
        for name, target in (remaps or {}).items():
            command += ["-r", f"{name}:={target}"]
        self.processes.append(Process(command, self.environment, stem.with_suffix(".log")))
        return self.processes[-1]

    def collect(self, message_type: type, topic: str, qos: QoSProfile | int = 100) -> list[Any]:
        """A list that grows with every message on `topic`."""
        messages: list[Any] = []
        self.node.create_subscription(message_type, topic, messages.append, qos)
        return messages

    def call(self, service_type: Any, name: str, timeout_s: float = 120.0, **request: Any) -> Any:
        if name not in self._clients:
            self._clients[name] = self.node.create_client(service_type, name)
        client = self._clients[name]
        self.wait_for(client.service_is_ready, f"service {name}", timeout_s)
        future = client.call_async(service_type.Request(**request))
        self.wait_for(future.done, f"an answer from {name}", timeout_s)
        return future.result()

    def wait_for[Found](
        self, find: Callable[[], Found], what: str, timeout_s: float = 120.0
    ) -> Found:
        """Polls until `find` gives something true; a time-out shows what the processes printed."""
        deadline = time.monotonic() + timeout_s
        while not (found := find()):
            if time.monotonic() > deadline:
                logs = "\n".join(process.output[-3000:] for process in self.processes)
                raise TimeoutError(f"waited {timeout_s} s for {what}\n{logs}")
            time.sleep(0.005)
        return found
