"""Refining a captured scene with gsplat. Needs a GPU, and no data or model."""

import tempfile

import pytest

from benchmarks.capture import frame_of
from focal_ros.settings.capture import CaptureSettings
from focal_ros.splat.capture.build import build_scene
from focal_ros.splat.capture.frames import KeyFrames
from tests.splat.box_room import shoot, walk
from tests.splat.test_capture import scene_of, score

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("no CUDA device", allow_module_level=True)
pytest.importorskip("gsplat")


def test_refinement_improves_views_that_it_never_saw():
    with tempfile.TemporaryFile() as spool:
        keys = KeyFrames(spool)
        for pose in walk(24):
            keys.add("", frame_of(shoot(pose)))
        fused, refined = (
            build_scene(keys, CaptureSettings(device="cuda", voxel_m=0.06, refine_steps=steps))
            for steps in (0, 1000)
        )
    assert refined.refined_by_db >= 0.1
    assert score(scene_of(refined)).psnr_db > score(scene_of(fused)).psnr_db
