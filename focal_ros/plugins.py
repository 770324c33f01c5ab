"""Code that is loaded by name: a user's plug-ins, and our own heavy back ends."""

import os
import pkgutil
import re
import sys
from importlib import import_module
from typing import Any

from focal_ros.errors import FocalError, first_line


def is_plugin(text: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d][\w.]*:[^\W\d][\w.]*", text))


def load(name: str) -> Any:
    """The object that `module:name` names. The module may also lie in the working directory."""
    if not is_plugin(name):
        raise FocalError(f"{name!r:.80} is not of the form module:name")
    if (here := os.getcwd()) not in sys.path:  # noqa: PTH109
        sys.path.append(here)  # last, so that a stray file there hides no library
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:  # whatever the module raises as it is imported
        raise FocalError(
            f"cannot load {name}: {type(error).__name__}: {first_line(error)}"
        ) from error


def instance(given: Any) -> Any:
    """A plug-in from itself, its class, or `module:name` of either."""
    found = load(given) if isinstance(given, str) else given
    try:
        return found() if isinstance(found, type) else found
    except Exception as error:
        raise FocalError(f"cannot make a {found.__name__}: {first_line(error)}") from error


class _Lazy:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__version__":  # as `inspect` and pytest probe
            raise AttributeError(name)
        return getattr(import_module(self._module), name)


def lazy(module: str) -> Any:
    """Stands for a module that is slow to import, until one of its names is used."""
    return _Lazy(module)
