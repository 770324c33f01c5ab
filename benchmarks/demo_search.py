"""The demo's second half: the nodes of simulation.launch.xml, and one FindView goal."""

from pathlib import Path

import yaml
from geometry_msgs.msg import Point
from vision_msgs.msg import Classification

from benchmarks.rig import ROOT, Rig
from benchmarks.robot import Searcher
from focal_ros.action import FindView
from focal_ros.io.encodings import decode_raw
from focal_ros.io.images import write_image

PROMPT = "the coffee mug"


def find_a_view(rig: Rig, out: Path) -> None:
    """The canonicalizer is already running; it now gets the simulated camera's frames."""
    print(f"Starting the simulator, and looking for {PROMPT} in the built-in room.")
    config = yaml.safe_load((ROOT / "config/simulation.yaml").read_text())
    labels = rig.collect(Classification, "/canonical/labels")
    rig.start("splat_camera", config["/**/splat_camera"]["ros__parameters"])
    remaps = {name: f"/{name}" for name in ("image", "depth", "camera_info")}
    node = rig.start("active_vision", {"move_action": "/move_camera"}, remaps, "/move_camera")
    rig.wait_for(lambda: labels, "the simulator's frames", 600)
    searcher = Searcher(rig, node, "move_camera")
    search = searcher.send(
        prompt=PROMPT,
        min_position=Point(x=-1.3, y=-1.2, z=0.5),
        max_position=Point(x=1.3, y=1.2, z=1.8),
        yaw_rad=[-3.15, 3.15],
        pitch_rad=[-0.6, 1.2],
    )
    shown = 0
    while (
        rig.wait_for(lambda seen=shown: search.done() or searcher.feedback[seen:], "a view")
        is not True
    ):
        view, shown = searcher.feedback[shown], shown + 1
        print(f"  view {view.views:2}: energy {view.energy:+.3f}, best so far: {view.best_label}")
    result = search.result()
    if result.outcome not in (FindView.Result.CONVERGED, FindView.Result.BUDGET_SPENT):
        raise SystemExit(f"the search failed: {result.message}")
    print(
        f"  found {result.labels[0].class_id} in {result.views} views and {result.travel_m:.1f} m"
    )
    print(f"  the canonicalizer now sees: {labels[-1].results[0].class_id}")
    write_image(out / "best_view.jpg", decode_raw(result.image))
    print(f"  saved {out / 'best_view.jpg'}")
