"""The entry point of `focal`."""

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

from focal_ros.cli.arguments import COMMANDS
from focal_ros.errors import FocalError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise FocalError(f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 on success, 1 if some inputs failed, 2 if nothing could be done."""
    _prepare_process()
    parser = _Parser(prog="focal", description="Robust perception without retraining.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for declare in COMMANDS:
        name, text = declare.__name__, declare.__doc__
        declare(command := commands.add_parser(name.replace("_", "-"), help=text, description=text))
        command.set_defaults(command=name)
    try:
        arguments = parser.parse_args(_join_negatives(sys.argv[1:] if argv is None else argv))
        gc.set_threshold(100_000)  # a command's imports make a million objects, and no garbage
        return int(importlib.import_module(f"{__package__}.{arguments.command}").run(arguments))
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
