"""The CPU's fast path: an 8-bit graph in ONNX Runtime. Once it is cached, torch is not needed."""

import json
import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, RuntimeException
from PIL import Image

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError, first_line
from focal_ros.models.base import About, AnyRgb, Kind
from focal_ros.models.cache import cached
from focal_ros.models.device import weight_bits

_FORMAT = "graph-v1"  # raise it with any change to `compile` or to a `Network`
REFUSED = 3  # the status of `compile` when its output is an error message
_MOST_THREADS = 8  # one image is too little work for more


class Int8Encoder:
    """One image a pass, so that an image's rounding does not depend on its batch."""

    device, precision = "cpu", "int8"

    def __init__(self, kind: Kind, folder: Path, identity: str) -> None:
        # `identity` only samples the weights, and could miss a light fine-tuning.
        written = sorted(int(path.stat().st_mtime) for path in folder.glob("*.safetensors"))
        key = [kind, identity, written, weight_bits(), onnxruntime.__version__]
        compiled = cache(lambda: _compile(kind, folder))
        graph = cached(_FORMAT, key, compiled)
        try:
            self._session = open_session(graph)
        except FocalError:  # other versions of torch and onnx may have written it
            self._session = open_session(cached(_FORMAT, key, compiled, unusable=graph))
        self.about = About(**json.loads(self._session.get_modelmeta().description))

    def __call__(self, images: Sequence[AnyRgb]) -> Floats:
        run = self._session.run
        try:
            return np.concatenate([run(None, {"pixels": self._resize(one)})[0] for one in images])
        except (Fail, RuntimeException) as error:  # as torch reports a lack of memory
            raise RuntimeError(str(error)) from error

    def _resize(self, image: AnyRgb) -> Floats:
        image = self.about.framed(image)
        here = image if isinstance(image, np.ndarray) else image.cpu().numpy()
        how = Image.Resampling[self.about.interpolation.upper()]
        square = Image.fromarray(here).resize((self.about.side,) * 2, how)
        return np.ascontiguousarray(np.asarray(square).transpose(2, 0, 1)[None], np.float32)


def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()  # in case another library imported it first
    options = onnxruntime.SessionOptions()
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    cores = min(len(os.sched_getaffinity(0)), _MOST_THREADS)
    options.intra_op_num_threads = int(wanted) if wanted.isdecimal() else cores
    # Each session has its own threads, which would otherwise spin through the next one's pass.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors share no base class
        raise FocalError(
            f"ONNX Runtime cannot load the compiled model ({first_line(error)}); "
            "precision float32 needs no compiling"
        ) from error


def _compile(kind: Kind, folder: Path) -> bytes:
    """In a process of its own, which takes its gigabytes and its warnings away with it."""
    logging.getLogger(__name__).warning("compiling the %s model for the CPU, once", kind)
    done = subprocess.run(
        [sys.executable, "-m", f"{__package__}.compile", kind, folder.resolve()],
        cwd=Path(__file__).parents[2],  # so that it imports this very package
        capture_output=True,
    )
    if done.returncode == REFUSED:
        raise FocalError(done.stdout.decode())
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        cause = "killed, perhaps for lack of memory" if done.returncode < 0 else last_words
        raise FocalError(f"cannot compile {folder} ({cause}); precision float32 needs no compiling")
    return done.stdout
