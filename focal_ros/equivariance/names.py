"""What the name of a keyword or of an output says about its value."""

import re

import numpy as np

from focal_ros.arrays import Size

# Only names that mean one form in every library: `xywh` and `bbox` do not.
_NAMES_OF_KIND = {
    "points": "point points keypoints kpts input_points point_coords contours",
    "boxes": "box boxes input_boxes xyxy",
    "boxes_normalized": "xyxyn",
    "cxcywh": "cxcywh",
    "polygons": "polygon polygons xyxyxyxy",
    "masks": "mask masks segmentation depth predicted_depth",
    "intrinsics": "K intrinsics camera_matrix pinhole",
}
KIND_OF_NAME = {name: kind for kind, names in _NAMES_OF_KIND.items() for name in names.split()}

_INVARIANT_LAST_WORD = re.compile(
    "(score|conf|confidence|prob|probability|probabilitie|logit|iou|label|cls|class|classe"
    "|category|categorie|id|name|embedding|embed|count|area|threshold|thresh|loss|visibility"
    "|time|stamp|timestamp|latency|ms|seconds|fps|version|device|dtype)s?"
)
_INVARIANT_FIRST_WORD = re.compile("num|n|is|has")
_GEOMETRIC_WORD = re.compile(
    r"[cfpd]?[xy]\d?|[xy](min|max)|[uvwh]|row|col|column|left|right|top|bottom|width|height"
    "|angle|theta|yaw|roll|rotation|orientation"
)
_NORMALIZED_BELOW = 1.5  # a little over 1: predictions overshoot the image's edge


def says_invariant(name: object) -> bool:
    """Scores, labels and the like, which no turn changes."""
    words = _words(name)
    return bool(
        _INVARIANT_LAST_WORD.fullmatch(words[-1])
        or (_INVARIANT_FIRST_WORD.fullmatch(words[0]) and not says_geometric(name))
    )


def says_geometric(name: object) -> bool:
    """Whether a lone number of this name may be a coordinate or an angle."""
    words = _words(name)
    return words not in (["top", "k"], ["top", "p"]) and any(map(_GEOMETRIC_WORD.fullmatch, words))


def is_map(shape: tuple[int, ...], size: Size) -> bool:
    """Whether scores or labels of this shape may have an entry for each place in the image."""
    return shape[-2:] == size[::-1] or sum(length > 1 for length in shape) > 2


def doubt_about(kind: str, values: np.ndarray, calibrated: bool) -> str | None:
    """Why `values` may not be of the kind that their name says, if there is a reason."""
    if kind not in ("points", "boxes", "cxcywh", "polygons"):
        return None
    if not (values.ndim and values.size and values.dtype.kind in "iuf"):
        return None
    columns = values.shape[-1]
    used = {"points": 2, "polygons": columns}.get(kind, 4)
    if columns > used + 3:
        return f"has {columns} columns"
    if kind == "points" and columns > 2 and calibrated:
        return "may be in 3D"
    if values.dtype.kind == "f" and 0 < np.abs(values[..., :used]).max() < _NORMALIZED_BELOW:
        return "looks normalised"
    if kind == "boxes" and columns >= 4 and (values[..., 2:4] + 1.0 < values[..., :2]).any():
        return "is not x0, y0, x1, y1"
    return None


def _words(name: object) -> list[str]:
    words = re.findall(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*", str(name))
    return [word.lower() for word in words] or [""]
