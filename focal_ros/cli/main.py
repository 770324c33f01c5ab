"""Entry point. Each module in `COMMANDS` has `configure(parser)` and `run(arguments) -> int`."""

import argparse
import atexit
import gc
import importlib
import io
import os
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from focal_ros.errors import FocalError

COMMANDS = ("canonicalize", "find-view", "render", "rank", "fit", "prefetch")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise FocalError(f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 on success, 1 if some inputs failed, 2 if nothing could be done."""
    _prepare_process()
    parser = _Parser(prog="focal", description="Robust perception without retraining.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module("focal_ros.cli." + name.replace("-", "_"))
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(command)
        command.set_defaults(run=module.run)
    try:
        arguments = parser.parse_args(_join_negatives(sys.argv[1:] if argv is None else argv))
        return int(arguments.run(arguments))
    except (FocalError, OSError) as error:
        print(f"focal: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _prepare_process() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label or a path may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    # Each fault gets one line of ours, in place of these libraries' own.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    warnings.filterwarnings("ignore", module="PIL")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    """Saves the exit up to 0.5 s. But nanobind reports as leaked what is left uncollected.

    triton is built with it, and comes only with torch, on a start that is slow anyway.
    """
    if "triton" not in sys.modules:
        gc.freeze()


def _join_negatives(words: Sequence[str]) -> list[str]:
    """argparse takes the values in `--up -y` and `--start -1,0,2` for flags."""
    joined = [""]
    for word in words:
        if re.fullmatch(r"--[\w-]+", joined[-1]) and re.fullmatch(r"-([xyzXYZ]|[\d.].*)", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined[1:]
