import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real photos and splats, which is not part of the repository."""
    folder = Path(os.environ.get("FOCAL_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        missing = pytest.fail if os.environ.get("CI") else pytest.skip
        missing(f"no test data in {folder}; set FOCAL_DATA")
    return folder


@pytest.fixture(scope="session")
def clip():
    from focal_ros.energy.model import ClipModel

    return ClipModel()


@pytest.fixture(scope="session")
def canonicalizer(clip):
    from focal_ros.canonicalizer import Canonicalizer

    return Canonicalizer(model=clip)


@pytest.fixture
def configured(canonicalizer):
    """Makes canonicalizers with other settings, on the models that are already loaded."""
    shared = {"model": canonicalizer.model, "gate": canonicalizer.gate}
    return lambda **settings: type(canonicalizer)(**shared, **settings)


@pytest.fixture
def tiny(tmp_path):
    """open_clip's own transformer and tokenizer, with cropping: all unlike the default model."""
    import open_clip
    import torch
    from safetensors.torch import save_file

    config = {
        "embed_dim": 16,
        "vision_cfg": {"image_size": 32, "layers": 2, "width": 64, "patch_size": 8},
        "text_cfg": {"width": 32, "heads": 2, "layers": 2},
    }
    torch.manual_seed(0)
    save_file(open_clip.CLIP(**config).state_dict(), tmp_path / "open_clip_model.safetensors")
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return tmp_path
