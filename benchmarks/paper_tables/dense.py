"""DETR's boxes and SAM's masks on turned COCO images, mapped back (the paper's Table 4)."""

import io
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from typing import Any

import numpy as np
import torch
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.ops import batched_nms
from transformers import AutoImageProcessor, AutoModelForObjectDetection, SamModel, SamProcessor

from benchmarks.paper_tables.bench import AVERAGING, Bench, Row, memoised
from benchmarks.paper_tables.top1 import TURNS
from focal_ros.arrays import Rgb, size_of
from focal_ros.equivariance import equivariant
from focal_ros.geometry.pixel_map import PixelMap
from focal_ros.hub import model_folder

SAM_IMAGES = 6  # its encoder takes seconds on a CPU


def _turned(bench: Bench, count: int | None = None) -> Iterator[tuple[int, Rgb, PixelMap]]:
    """Each image's id, then each of its four turns with the map from the upright image."""
    for key, image in list(bench.coco().items())[:count]:
        for turn in TURNS:
            yield key, turn(image), PixelMap.of(turn, size_of(image))


def _annotations(bench: Bench) -> COCO:
    with redirect_stdout(io.StringIO()):
        return COCO(bench.data / "coco/instances.json")


def _report(bench: Bench, name: str, title: str, measure: str, rows: dict[str, Row]) -> None:
    for row in rows.values():
        row["of upright"] = row[measure] / rows["oracle: upright"][measure]
    bench.table(name, title, {measure: ".3f", "of upright": ".1%"}, rows)


def _detector(bench: Bench) -> Callable[[Rgb], dict[str, Any]]:
    folder = model_folder("facebook/detr-resnet-50", ["model.safetensors"])
    net = AutoModelForObjectDetection.from_pretrained(folder).to(bench.model.device)
    processor = AutoImageProcessor.from_pretrained(folder, do_resize=False)

    def detect(rgb: Rgb) -> dict[str, Any]:
        # In float32: bfloat16 would round boxes to whole pixels.
        output = net(**processor(Image.fromarray(rgb), return_tensors="pt").to(net.device))
        found = processor.post_process_object_detection(output, 0.0, [rgb.shape[:2]])[0]
        return {key: value.cpu().numpy() for key, value in found.items()}

    return memoised(detect)


@torch.inference_mode()
def detr(bench: Bench) -> None:
    detect, truth, cases = _detector(bench), _annotations(bench), list(_turned(bench))

    def upright(found: dict[str, Any], turned: PixelMap) -> dict[str, Any]:
        return found | {"boxes": turned.inverse().boxes(found["boxes"])}

    def merged(views: list[dict[str, Any]]) -> dict[str, Any]:
        found = {key: np.concatenate([view[key] for view in views]) for key in views[0]}
        tensors = (torch.from_numpy(found[key]) for key in ("boxes", "scores", "labels"))
        keep = batched_nms(*tensors, iou_threshold=0.5).numpy()
        return {key: value[keep] for key, value in found.items()}

    def mean_ap(outputs: list[dict[str, Any]]) -> float:
        ids, listed = [key for key, _, _ in cases[::4]], []
        for key, found in zip(ids, outputs, strict=True):
            sizes = found["boxes"][:, 2:] - found["boxes"][:, :2]
            columns = [found["boxes"][:, :2], sizes, found["scores"], found["labels"]]
            listed.append(np.column_stack([np.full(len(sizes), key), *columns]))
        with redirect_stdout(io.StringIO()):
            evaluation = COCOeval(truth, truth.loadRes(np.concatenate(listed)), "bbox")
            evaluation.params.imgIds = ids
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()
        return float(evaluation.stats[0])

    def row(outputs: list[dict[str, Any]], turns: int) -> Row:
        return {"mAP": sum(mean_ap(outputs[turn::turns]) for turn in range(turns)) / turns}

    plain = [upright(detect(image), turned) for _, image, turned in cases]
    together = [merged(plain[at : at + 4]) for at in range(0, len(plain), 4)]
    rows = {"none": row(plain, 4), AVERAGING: row(together, 1) | {"passes": 4}}
    for preset in ("paper", "default"):
        method = bench.method(preset)
        wrapped = equivariant(detect, method)
        outputs = [upright(wrapped(image), turned) for _, image, turned in cases]
        rows[preset] = row(outputs, 4) | method.cost
    rows["oracle: upright"] = row(plain[::4], 1)
    title = f"DETR on {len(together)} COCO images under four turns, at their own size"
    _report(bench, "detr", title, "mAP", rows)


def _segmenter(bench: Bench) -> Callable[..., dict[str, Any]]:
    folder = model_folder("facebook/sam-vit-base", ["model.safetensors"])
    net = SamModel.from_pretrained(folder).to(bench.model.device)
    net.vision_encoder.to(*bench.place)
    processor = SamProcessor.from_pretrained(folder)

    @memoised
    def embed(rgb: Rgb) -> torch.Tensor:
        pixels = processor(Image.fromarray(rgb), return_tensors="pt").pixel_values
        return net.get_image_embeddings(pixels.to(*bench.place)).float()

    @memoised
    def segment(rgb: Rgb, boxes: np.ndarray) -> dict[str, Any]:
        given = processor(Image.fromarray(rgb), input_boxes=[boxes.tolist()], return_tensors="pt")
        prompts = given.input_boxes.to(bench.model.device, torch.float32)
        output = net(image_embeddings=embed(rgb), input_boxes=prompts, multimask_output=False)
        sizes = given.original_sizes, given.reshaped_input_sizes
        return {
            "masks": processor.post_process_masks(output.pred_masks.cpu(), *sizes)[0][:, 0].numpy()
        }

    return lambda rgb, boxes: segment(rgb, boxes.round(3) + 0.0)


@torch.inference_mode()
def sam(bench: Bench) -> None:
    segment, truth, cases = _segmenter(bench), _annotations(bench), list(_turned(bench, SAM_IMAGES))
    objects = {key: truth.loadAnns(truth.getAnnIds(key, iscrowd=False)) for key, _, _ in cases}
    cases = [case for case in cases if objects[case[0]]]
    wanted = [np.array(list(map(truth.annToMask, objects[key])), bool) for key, _, _ in cases]

    def masks(model: Callable[..., dict[str, Any]]) -> list[np.ndarray]:
        """Prompted with the true boxes; in the upright image."""
        found = []
        for key, image, turned in cases:
            boxes = np.array([one["bbox"] for one in objects[key]])
            boxes[:, 2:] += boxes[:, :2]
            found.append(turned.inverse().masks(model(image, boxes=turned.boxes(boxes))["masks"]))
        return found

    def row(found: list[np.ndarray], every: int = 1) -> Row:
        pairs = zip(found, wanted[::every], strict=True)
        ious = [(a & b).sum(axis=(1, 2)) / (a | b).sum(axis=(1, 2)) for a, b in pairs]
        return {"mask IoU": np.concatenate(ious).mean()}

    plain = masks(segment)
    votes = [np.sum(plain[at : at + 4], axis=0) >= 2 for at in range(0, len(plain), 4)]
    rows = {"none": row(plain), AVERAGING: row(votes, 4) | {"passes": 4}}
    for preset in ("paper", "default"):
        method = bench.method(preset)
        rows[preset] = row(masks(equivariant(segment, method))) | method.cost
    rows["oracle: upright"] = row(plain[::4], 4)
    title = f"SAM on {sum(map(len, votes))} objects in {len(votes)} COCO images under four turns"
    _report(bench, "sam", title, "mask IoU", rows)
