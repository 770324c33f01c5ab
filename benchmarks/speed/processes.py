"""The time and memory of a new Python process."""

import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

_PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))\n"


def peak_mb(status: str | None = None) -> float:
    """The most memory that a process has held, from its /proc status; by default, this one's."""
    status = status or Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def python(code: str, *words: object) -> tuple[float, float]:
    """Seconds from start to exit, and peak megabytes."""
    start = time.perf_counter()
    command = [sys.executable, "-c", _PEAK + code, *map(str, words)]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    return time.perf_counter() - start, peak_mb(done.stdout)


def focal(words: list[object], settings: Mapping[str, object]) -> tuple[float, float]:
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    return python("from focal_ros.cli.main import main; raise SystemExit(main())", *words, *flags)
