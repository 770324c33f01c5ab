"""What users get: a wheel that needs no ROS, and docs that match the code."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from skimage import data as samples

from focal_ros.io.images import read_image, write_image
from tools.parameter_page import page

ROOT = Path(__file__).parents[1]


def test_an_installed_wheel_works_outside_the_checkout_without_ros(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "focal_ros", source / "focal_ros")
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, source], check=True)
    shutil.rmtree(source)
    (site / "rclpy.py").write_text("raise ImportError('there is no ROS here')")
    write_image(tmp_path / "cat.png", np.rot90(samples.chelsea()))

    def focal(*words):
        environment = os.environ | {"PYTHONPATH": str(site)}
        subprocess.run([site / "bin/focal", *words], check=True, cwd=tmp_path, env=environment)

    focal("canonicalize", "cat.png", "--out", "out")
    assert json.loads((tmp_path / "out/results.jsonl").read_text())["rotation_deg"] == 270
    np.testing.assert_array_equal(read_image(tmp_path / "out/cat.png").pixels, samples.chelsea())
    shipped = {
        path.relative_to(site) for path in site.glob("focal_ros/**/*.*") if path.suffix != ".pyc"
    }
    ours = (path for path in ROOT.glob("focal_ros/**/*.*") if "__pycache__" not in path.parts)
    assert shipped == {path.relative_to(ROOT) for path in ours}


def test_a_new_label_file_leaves_nothing_on_stderr(tiny, tmp_path):
    """Embedding labels imports torch and triton, whose objects nanobind counts at the exit."""
    write_image(tmp_path / "cat.png", samples.chelsea())
    (tmp_path / "labels.txt").write_text("cat\nmug\n")
    cache = tmp_path / "cache"
    words = ["cat.png", "--out", "out", "--labels", "labels.txt", "--preset=paper", "--model", tiny]
    run = subprocess.run(
        [
            sys.executable,
            "-c",
            "from focal_ros.cli.main import main; main()",
            "canonicalize",
            *words,
        ],
        cwd=tmp_path,
        env=os.environ | {"FOCAL_CACHE": str(cache), "PYTHONWARNINGS": "default"},
        capture_output=True,
        text=True,
    )
    assert "1 of 1 inputs done" in run.stdout and run.stderr == ""
    assert list(cache.glob("text-*.bin"))


def test_the_parameter_page_is_current():
    assert (ROOT / "docs/parameters.md").read_text() == page(), "run `make docs`"


def test_every_link_in_the_docs_leads_to_a_file():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [
        (one, link) for one in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", one.read_text())
    ]
    assert (
        links
        and [(one.name, link) for one, link in links if not (one.parent / link).exists()] == []
    )


def test_the_examples_of_extending_run():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)
    exec("\n".join(blocks), names := {"__name__": __name__})
    photo = [names["data"].coffee()]
    assert names["ours"].energy(photo) == names["energy"](photo)
