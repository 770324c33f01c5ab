"""System 1 for orientation: a small head on a small frozen backbone, and its fitting."""
