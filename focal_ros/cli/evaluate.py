"""`focal evaluate`."""

import argparse
import sys

from focal_ros.cli.options import read_settings
from focal_ros.recordings.evaluation.figures import TITLES, signed
from focal_ros.recordings.evaluation.run import PAGE, SETTINGS, evaluate
from focal_ros.recordings.sources import find_sources
from focal_ros.settings.evaluate import EvaluateSettings


def run(arguments: argparse.Namespace) -> int:
    settings, folder = read_settings(arguments, EvaluateSettings), arguments.out.expanduser()
    topics = [topic for topic in (arguments.topics or "").split(",") if topic.strip()]
    sources = find_sources(arguments.inputs)
    report = evaluate(sources, settings, folder, arguments.annotations, topics)
    print(report["verdict"])
    for method, title in TITLES.items():
        row = report[method]
        gain = signed(row["ap50_gain"]) if "ap50_gain" in row else ""
        print(f"  {title:<18} {row['ap50']:.3f}  {gain:<25} {row['ms_per_frame']:5.0f} ms a frame")
    print(f"Report: {folder / PAGE}\nSettings ({report['tuning']['best']}): {folder / SETTINGS}")
    for line in report["problems"] + report["notes"]:
        print(f"focal: {line}", file=sys.stderr)
    return int(bool(report["problems"]))
