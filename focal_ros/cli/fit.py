"""`focal fit`."""

import argparse
import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from focal_ros.canonicalizer.rotation.backbone import load_backbone
from focal_ros.canonicalizer.rotation.head import SHIPPED, Head
from focal_ros.canonicalizer.rotation.system1 import Gate
from focal_ros.cli.options import read_settings
from focal_ros.energy.model import ClipModel, clip_identity
from focal_ros.errors import FocalError
from focal_ros.hub import clip_folder
from focal_ros.io.files import describe_passed_over, whole_file
from focal_ros.recordings.frames import UP_FRAMES, read_frames
from focal_ros.recordings.sources import Source, find_sources
from focal_ros.settings.fit import FitSettings
from focal_ros.training.orientation.examples import QUICK, THOROUGH, collect
from focal_ros.training.orientation.fit import fit_head
from focal_ros.training.orientation.frames import FrameSelection, held_out
from focal_ros.training.orientation.scores import TurnScore, score

_EVERY_S = 0.09  # closer frames are not even converted
_CHECKED_FRAMES, _MOST_CONTRADICTED = 16, 0.3  # a head is sure and wrong far more rarely


def run(arguments: argparse.Namespace) -> int:
    settings, out = read_settings(arguments, FitSettings), arguments.out.expanduser()
    if out.exists():
        raise FocalError(f"{out} exists; remove it, or name another file with --out")
    passed_over: list[Path] = []
    sources = find_sources(arguments.inputs, passed_over=passed_over)
    topics = [topic.strip() for topic in (arguments.topics or "").split(",") if topic.strip()]
    with whole_file(out) as partial:
        partial.touch()  # a folder that cannot be written is found out before the work
        present, backbone = Head.load(Path(settings.head or SHIPPED)), load_backbone(settings)
        comparable = present.backbone_id == backbone.identity
        clip_id = clip_identity(clip_folder(settings.model))
        selection, notes, failed = _select(sources, settings, topics)
        if comparable and (distrusted := _contradicted(selection, settings)):
            selection, notes, failed = _select(sources, settings, topics, distrusted)
        for note in notes:
            print(f"focal: {note}", file=sys.stderr)
        left_out = [f"{count} {reason}" for reason, count in selection.dropped.items()]
        left_out += [describe_passed_over(passed_over)] if passed_over else []
        rest = f" (left out: {', '.join(left_out)})" if left_out else ""
        if not (frames := selection.frames):
            raise FocalError(f"no image could be used{rest}, so nothing was fitted")

        start = None if settings.from_scratch else present
        # The large model costs more than all else, and a prompt fitted for it is already at hand.
        clip = None if start and start.clip_id == clip_id else ClipModel(settings)
        recipe = QUICK if start and comparable else THOROUGH
        photos = tqdm((one.rgb() for one in frames), total=len(frames), unit="image", disable=None)
        later = held_out(frames)
        examples = list(collect(photos, len(frames), backbone, clip, recipe, settings.seed, later))
        head = fit_head(examples, clip_id, backbone.identity, start, settings.seed)
        ups = ", ".join(sorted({frame.up_from for frame in frames} - {""}))
        lines = [f"fitted on {len(frames)} images{rest}" + (f", with up from {ups}" if ups else "")]

        old = new = None
        if later:
            earlier = [one for index, one in enumerate(examples) if index not in later]
            trial = fit_head(earlier, clip_id, backbone.identity, start, settings.seed)
            turns = [examples[index].turns[0] for index in later]
            lines.append(f"held out, the last {len(later)} in time (photos: by name):")
            if comparable:
                old = score(present, turns, settings.confidence)
                lines.append(f"  {'present' if settings.head else 'shipped'} head: {old}")
            new = score(trial, turns, settings.confidence)
            lines.append(f"  new head:     {new}")
            if old and start and new.is_worse_than(old):  # the prompt may be for another model
                prompt = {"direction": head.weights["direction"]}
                head = replace(present, weights=present.weights | prompt, clip_id=clip_id)
        head.save(partial)
    print(*lines, _advice(old, new, out, settings.from_scratch), sep="\n")
    if old and old.sure_wrong > _MOST_CONTRADICTED * old.total:
        print("many frames looked turned; if they are not upright, fit again with --mount-deg")
    return int(failed)


def _select(
    sources: Sequence[Source],
    settings: FitSettings,
    topics: Sequence[str],
    distrusted: Collection[Source] = (),
) -> tuple[FrameSelection, list[str], bool]:
    """Also gives notes for the user, and whether an input could not be read."""
    selection, failed = FrameSelection(settings, topics), False
    notes = [
        f"{source.path}: its TF's z axis does not look like up, so its frames are taken as "
        "recorded; --gravity-frame insists on it"
        for source in distrusted
    ]
    with tqdm(desc="reading", unit="frame", disable=None, leave=False) as progress:
        for source in sources:
            try:
                for recorded in read_frames(source, notes, _EVERY_S, topics, settings):
                    selection.add(recorded, source not in distrusted)
                    progress.update()
            except FocalError as error:
                notes.append(
                    str(error) if str(source.path) in str(error) else f"{source.path}: {error}"
                )
                failed = True
    return selection, notes, failed


def _contradicted(selection: FrameSelection, settings: FitSettings) -> list[Source]:
    """Bags levelled by a TF frame that was only assumed to have z up, and that the present head
    finds turned. SLAM systems often have y up or down, which would teach a head nonsense."""
    assumed = [one for one in selection.frames if one.up_from in UP_FRAMES]
    if settings.uses_gravity or not assumed:
        return []
    gate, found = Gate(settings), []
    for source in dict.fromkeys(frame.source for frame in assumed):
        frames = [frame for frame in assumed if frame.source == source]
        odds = [gate.turn(one.rgb()) for one in frames[:: 1 + len(frames) // _CHECKED_FRAMES]]
        if sum(one.sure and one.degrees != 0 for one in odds) > _MOST_CONTRADICTED * len(odds):
            found.append(source)
    return found


def _advice(old: TurnScore | None, new: TurnScore | None, out: Path, from_scratch: bool) -> str:
    if not (old and new):
        cause = "the present head is another backbone's" if new else "too few distinct frames"
        return f"no comparison was made ({cause}); try the new head with --head {out}"
    if new.is_worse_than(old):
        kept = "holds it only because of --from-scratch" if from_scratch else "keeps the old head"
        return f"the new head is worse, so {out} {kept}"
    if old.is_worse_than(new):
        return f"the new head is better; use it with --head {out}"
    return f"the new head is right no more often; it is in {out}"
