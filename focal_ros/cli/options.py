"""Command-line flags, derived from the settings' declarations."""

import argparse
from collections.abc import Collection
from pathlib import Path
from typing import Any

from focal_ros.errors import FocalError
from focal_ros.files import read_yaml
from focal_ros.settings.base import Settings, SomeSettings


def add_settings(
    parser: argparse.ArgumentParser, settings: type[Settings], skip: Collection[str] = ()
) -> None:
    """Adds `--config`, and a flag for each setting that is not in `skip`."""
    parser.add_argument("--config", type=Path, metavar="FILE", help="YAML file of settings")
    for setting in settings.declarations():
        if setting.name in skip:
            continue
        default = ",".join(map(str, setting.default)) if setting.many else setting.default
        text = setting.description + (f" (default: {default})" if default != "" else "")
        extra: dict[str, Any] = {}
        if setting.kind is bool:
            extra["action"] = argparse.BooleanOptionalAction
        elif setting.choices:
            extra["metavar"] = ("," if setting.many else "|").join(setting.choices)
        flag = "--" + setting.name.replace("_", "-")
        parser.add_argument(flag, help=text.replace("%", "%%"), **extra)


def read_settings(arguments: argparse.Namespace, settings: type[SomeSettings]) -> SomeSettings:
    """Flags override the `--config` file, which overrides the defaults."""
    stored = (read_yaml(arguments.config, "settings file") if arguments.config else None) or {}
    if not isinstance(stored, dict):
        raise FocalError(f"settings file {arguments.config} must hold `name: value` lines")
    flags = {name: getattr(arguments, name, None) for name in settings.model_fields}
    given = {name: value for name, value in flags.items() if value is not None}
    return settings(**{str(name): value for name, value in stored.items()} | given)
