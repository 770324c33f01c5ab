"""The commands of docs/your-recording.md, on a small bag."""

import json
import re
import shlex
from dataclasses import replace

import numpy as np
import yaml
from rclpy.action import ActionClient

from benchmarks import lounge
from benchmarks.rig import ROOT, Rig
from benchmarks.robot import Search, answer
from focal_ros.action import FindView
from focal_ros.cli.main import main
from focal_ros.geometry import Pinhole
from focal_ros.io.images import read_image

SHORTER = {"evaluate": ["--frames", "1", "--no-tune"], "find-view": ["--budget", "3"]}
MAP_FROM_LOUNGE = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1.0]])


def halved(shot):
    rgb, depth = shot.rgb[::2, ::2].copy(), shot.depth_mm[::2, ::2].copy()
    pinhole = Pinhole.from_matrix(*rgb.shape[1::-1], np.diag([0.5, 0.5, 1]) @ shot.pinhole.matrix)
    pose = MAP_FROM_LOUNGE @ shot.world_from_camera
    return replace(shot, rgb=rgb, depth_mm=depth, pinhole=pinhole, world_from_camera=pose)


def test_the_pages_commands_run(data, tmp_path, monkeypatch):
    blocks = re.findall(
        r"```sh\n(.*?)```", (ROOT / "docs/your-recording.md").read_text(), re.DOTALL
    )
    commands = [*map(shlex.split, re.split(r"\n(?=\w)", "".join(blocks)))]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lounge, "WORLD", "map")
    shots = map(halved, lounge.read_lounge(data / "lounge", range(0, 18, 3)))
    lounge.write_messages(tmp_path / "my_bag", lounge.shot_messages(shots))

    for _, *words in (one for one in commands if one[0] == "focal"):
        assert main(words + SHORTER.get(words[0], [])) == 0
    assert json.loads((tmp_path / "report/report.json").read_text())["measure"] == "agreement"
    assert json.loads((tmp_path / "upright/results.jsonl").read_text())["frames"] == 6
    assert read_image(tmp_path / "view/best.png").pixels.std() > 10

    with Rig() as rig:
        for words in (one for one in commands if one[:2] == ["ros2", "run"]):
            given = dict(word.split(":=") for word in words if ":=" in word)
            rig.start(words[3], given | {"scene": str(tmp_path / given["scene"])})
        ((*_, name, _, fields),) = (one for one in commands if one[:2] == ["ros2", "action"])
        client = ActionClient(rig.node, FindView, name)
        rig.wait_for(client.server_is_ready, "the action server", 600)
        rig.wait_for(lambda: rig.node.count_publishers("/image"), "the camera")
        goal = FindView.Goal(**yaml.safe_load(fields), max_views=4)
        result = Search(rig, answer(rig, client.send_goal_async, goal)).result()
        assert result.outcome == FindView.Result.DRY_RUN and result.planned, result.message
