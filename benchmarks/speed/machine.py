"""What this machine can do at best."""

import numpy as np

from benchmarks.report import median_ms
from focal_ros.energy.model import ClipModel


def vit_flops(tokens: int, width: int, layers: int = 12) -> float:
    return 2.0 * layers * (12 * tokens * width**2 + 2 * tokens**2 * width)


SIGLIP_FLOPS, DINO_FLOPS = vit_flops(196, 768), vit_flops(145, 384)


def matrix_rate(model: ClipModel) -> float:
    """FLOPs a millisecond, of one large product through the same kernels as `model`."""
    # Libraries are imported here to keep them out of the processes whose memory is measured.
    side = 1536 if model.device == "cpu" else 8192
    if model.precision != "int8":
        import torch

        rows = torch.randn(side, side).to(model.device, getattr(torch, model.precision))
        return 2 * side**3 / median_ms(lambda: (rows @ rows.T)[0, 0].item(), 15)
    from onnx import TensorProto, helper, numpy_helper

    from focal_ros.models.in_8_bits import open_session

    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["rows", "weights"], ["product"])],
        "product",
        [helper.make_tensor_value_info("rows", TensorProto.UINT8, [side, side])],
        [helper.make_tensor_value_info("product", TensorProto.INT32, [side, side])],
        [numpy_helper.from_array(np.ones((side, side), np.int8), "weights")],
    )
    file = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    session, feed = open_session(file.SerializeToString()), {"rows": np.ones((side, side), "u1")}
    return 2 * side**3 / median_ms(lambda: session.run(None, feed), 15)


def copy_rate() -> float:
    """Bytes a millisecond, for an array larger than the caches."""
    source, target = np.ones(2**27, np.uint8), np.ones(2**27, np.uint8)
    return source.nbytes / median_ms(lambda: np.copyto(target, source))
