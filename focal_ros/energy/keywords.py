"""The arguments that every feature takes: settings, keywords that override them, and a model."""

from typing import Any

from focal_ros.energy.label_files import chosen_labels
from focal_ros.energy.model import ClipModel
from focal_ros.settings.model import ModelSettings


def set_up[Chosen: ModelSettings](
    settings: Chosen, model: ClipModel | str | None, overrides: dict[str, Any]
) -> tuple[Chosen, tuple[str, ...], ClipModel]:
    """The settings, the user's labels and the model, which is loaded last since it is slow."""
    if isinstance(model, str):
        overrides, model = overrides | {"model": model}, None
    settings = settings.changed(**overrides)
    return settings, chosen_labels(settings), model or ClipModel(settings)
