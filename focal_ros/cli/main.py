"""Entry point. Each module in `COMMANDS` has `configure(parser)` and `run(arguments) -> int`."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence
from typing import NoReturn

from focal_ros.errors import FocalError

COMMANDS = ("canonicalize", "find-view", "render", "rank", "fit", "prefetch")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise FocalError(f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 on success, 1 if some inputs failed, 2 if nothing could be done."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label or a path may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = _Parser(prog="focal", description="Robust perception without retraining.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module("focal_ros.cli." + name.replace("-", "_"))
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(command)
        command.set_defaults(run=module.run)
    try:
        arguments = parser.parse_args(argv)
        return int(arguments.run(arguments))
    except (FocalError, OSError) as error:
        print(f"focal: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
