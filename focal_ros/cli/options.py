"""Command-line flags, derived from the settings' declarations."""

import argparse
from collections.abc import Collection
from pathlib import Path
from typing import Any

from focal_ros.energy.label_files import chosen_labels
from focal_ros.errors import FocalError
from focal_ros.io.files import read_yaml
from focal_ros.settings.base import Settings
from focal_ros.settings.model import ModelSettings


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


def read_settings[SomeSettings: Settings](
    arguments: argparse.Namespace, settings: type[SomeSettings]
) -> SomeSettings:
    """Flags override the `--config` file, which overrides the defaults."""
    stored = _read_config(arguments.config) if arguments.config else {}
    flags = {name: getattr(arguments, name, None) for name in settings.model_fields}
    given = {name: value for name, value in flags.items() if value is not None}
    if "labels" in given:
        stored.pop("label_names", None)
    chosen = settings(**stored | given)
    # Read now and only once: a bad label file should not cost a model's loading time, and a pipe
    # cannot be read again.
    if isinstance(chosen, ModelSettings) and chosen.labels:
        return chosen.changed(label_names=chosen_labels(chosen))
    return chosen


def _read_config(path: Path) -> dict[str, Any]:
    """Plain, or a ROS parameter file. A name with no value is left at its default."""
    stored = read_yaml(path, "settings file") or {}
    entries = stored.values() if isinstance(stored, dict) else ()
    nodes = [one for one in entries if isinstance(one, dict) and "ros__parameters" in one]
    if nodes:
        if len(stored) > 1 or len(nodes[0]) > 1:
            raise FocalError(f"settings file {path} must hold one node's parameters, and no more")
        stored = nodes[0]["ros__parameters"] or {}
    if not isinstance(stored, dict):
        raise FocalError(f"settings file {path} must hold `name: value` lines")
    return {str(name): value for name, value in stored.items() if value is not None}
