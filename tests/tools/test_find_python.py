"""Which Python `make` builds with, on machines made of a few scripts."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WANTED = (ROOT / ".python-version").read_text().strip()
FIND = ROOT / "tools/find_python.sh"


def add_python(path, works=True):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho {path}\n" if works else "#!/bin/sh\necho no >&2; exit 127\n")
    path.chmod(0o755)
    return f"{path}\n"


@pytest.fixture
def run(tmp_path):
    """Runs a command where `python3` is 3.15 and there is no pyenv."""
    for name in ("python3", "python3.15"):
        add_python(tmp_path / "bin" / name)
    for tool in ("bash", "dirname", "make", "tr"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))

    def run(*command, **variables):
        variables["PATH"] = f"{tmp_path}/shims:{tmp_path}/bin"
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    return run


def add_ros(prefix, distribution, version):
    (prefix / f"lib/python{version}/site-packages/rclpy").mkdir(parents=True)
    return {"ROS_DISTRO": distribution, "AMENT_PREFIX_PATH": f"{prefix}-overlay:{prefix}"}


def test_the_named_python_is_found_behind_an_empty_shim(run, tmp_path):
    add_python(tmp_path / f"shims/python{WANTED}", works=False)
    expected = add_python(tmp_path / f"bin/python{WANTED}")
    assert run(FIND).stdout == expected


@pytest.mark.parametrize("target", ["demo", "test", "lint"])
def test_a_missing_python_is_one_line_before_anything_is_made(run, tmp_path, target):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / "tools", clone / "tools")
    for name in ("Makefile", ".python-version", "pyproject.toml"):
        shutil.copy(ROOT / name, clone)
    before = set(clone.iterdir())
    done = run("make", "--no-print-directory", "-C", clone, target)
    (ours,) = (line for line in done.stderr.splitlines() if not line.startswith("make: ***"))
    assert done.returncode and ours.startswith(f"Install Python {WANTED} ")
    assert not done.stdout and set(clone.iterdir()) == before


def test_a_sourced_ros_gets_the_python_of_its_rclpy(run, tmp_path):
    add_python(tmp_path / f"bin/python{WANTED}")
    ros = add_ros(tmp_path / "ros", "jazzy", "3.99")
    assert "Install Python 3.99 with its venv module, which the sourced" in run(FIND, **ros).stderr
    on_the_path = add_python(tmp_path / "bin/python3.99")
    assert run(FIND, **ros).stdout == on_the_path
    its_own = add_python(tmp_path / "ros/bin/python3.99")
    assert run(FIND, **ros).stdout == its_own


def test_humble_is_refused(run, tmp_path):
    add_python(tmp_path / "bin/python3.10")
    done = run(FIND, **add_ros(tmp_path / "ros", "humble", "3.10"))
    assert done.returncode and "use Jazzy or later" in done.stderr
