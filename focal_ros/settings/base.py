"""The base of all settings. CLI flags, ROS parameters and their reference derive from it.

A field is a bool, int, float, str, `Literal` or a tuple of one of those. Its limits go in
`Field(ge=, le=)` and its description in the docstring below it.
"""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from focal_ros.errors import FocalError

Preset = Literal["default", "paper"]


@dataclass(frozen=True)
class Declaration:
    """One setting, in the terms that flags and ROS parameters need."""

    name: str
    kind: type  # of the value, or of each item if `many`
    many: bool
    choices: tuple[str, ...]
    low: float | None
    high: float | None
    default: Any
    description: str


class Settings(BaseModel):
    """An immutable, validated snapshot. A bad value raises `FocalError`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    live: ClassVar[frozenset[str]] = frozenset()  # what a running node lets users change

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            problems = (self._explain(problem) for problem in error.errors())
            raise FocalError("; ".join(problems)) from None

    def changed(self, **values: Any) -> Self:
        return type(self)(**{**dict(self), **values})

    @classmethod
    def declarations(cls) -> list[Declaration]:
        found = []
        for name, field in cls.model_fields.items():
            many = get_origin(field.annotation) is tuple
            item: Any = get_args(field.annotation)[0] if many else field.annotation
            choices = get_args(item)
            low, high = (
                next((getattr(rule, key) for rule in field.metadata if hasattr(rule, key)), None)
                for key in ("ge", "le")
            )
            text = " ".join((field.description or "").split())
            kind = str if choices else item
            found.append(Declaration(name, kind, many, choices, low, high, field.default, text))
        return found

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Takes `a, b` for a list, and choices in any letter case."""
        values = dict(values)
        for setting in cls.declarations():
            if (value := values.get(setting.name)) is None:
                continue
            if setting.many and isinstance(value, str):
                value = value.split(",")
            listed = isinstance(value, list | tuple)
            items = [
                (item.strip().lower() if setting.choices else item.strip())
                if isinstance(item, str)
                else item
                for item in (value if listed else [value])
            ]
            values[setting.name] = [item for item in items if item != ""] if listed else items[0]
        return values

    @classmethod
    def _explain(cls, problem: Any) -> str:
        message = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            return str(message)
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            close = get_close_matches(name.lower(), cls.model_fields) or list(cls.model_fields)
            return f"unknown setting '{name}' (known: {', '.join(close)})"
        value = problem["input"]
        shown = f" {value!r:.60}" if isinstance(value, str | int | float) else ""
        return f"invalid {name}{shown}: {message}"
