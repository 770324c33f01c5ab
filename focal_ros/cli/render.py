"""`focal render`."""

import argparse
from pathlib import Path

from focal_ros.cli.options import read_settings
from focal_ros.errors import FocalError
from focal_ros.geometry import quaternion_of
from focal_ros.io.images import write_image
from focal_ros.settings.splat import RenderSettings
from focal_ros.splat.camera import pinhole_of, pose_of
from focal_ros.splat.lift import lift
from focal_ros.splat.load import load_scene
from focal_ros.splat.render import make_renderer
from focal_ros.splat.rgbd import read_rgbd, write_depth


def run(arguments: argparse.Namespace) -> int:
    settings = read_settings(arguments, RenderSettings)
    out, depth_out = _outputs(arguments)

    if arguments.depth:
        rgb, depth = read_rgbd(Path(arguments.scene), arguments.depth)
        own = pinhole_of(settings.changed(width=rgb.shape[1], height=rgb.shape[0]))
        size = {"width": own.width, "height": own.height} | settings.model_dump(exclude_unset=True)
        scene, pinhole = lift(rgb, depth, own), own.resized(size["width"], size["height"])
    else:
        scene, pinhole = load_scene(arguments.scene, settings.up), pinhole_of(settings)
    pose = pose_of(settings, scene)
    view = make_renderer(scene, settings.device).render(pinhole, pose)
    if depth_out:
        write_depth(depth_out, view.depth)
    write_image(out, view.rgb)
    position, orientation = (
        ",".join(f"{value:.6g}" for value in values.round(9) + 0)
        for values in (pose[:3, 3], quaternion_of(pose))
    )
    print(f"{out}: {len(scene.gaussians)} Gaussians cover {view.alpha.mean():.0%} of the view")
    print(f"--position={position} --orientation={orientation}")
    return 0


def _outputs(arguments: argparse.Namespace) -> tuple[Path, Path | None]:
    """Checked before the scene is loaded. A SOG folder's textures are images, and inputs too."""
    out = arguments.out.expanduser()
    if out.is_dir() or not out.suffix:
        raise FocalError(f"--out names an image file, such as {out / 'view.png'}")
    depth_out = arguments.depth_out and arguments.depth_out.expanduser()
    if depth_out and depth_out.suffix.lower() not in (".png", ".npy"):
        raise FocalError(f"--depth-out must end in .png or .npy, not {depth_out.name}")
    taken = {
        Path(name).expanduser().resolve() for name in (arguments.scene, arguments.depth) if name
    }
    for path in filter(None, (out, depth_out)):
        texture = path.suffix == ".webp" and path.exists() and path.with_name("meta.json").exists()
        if path.resolve() in taken or texture:
            raise FocalError(f"{path} would overwrite an input or the other output")
        taken.add(path.resolve())
    return out, depth_out
