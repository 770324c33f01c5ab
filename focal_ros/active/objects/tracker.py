"""Finds subjects in views, and says which deserves the next one."""

import math

import numpy as np

from focal_ros.active.goal import Goal
from focal_ros.active.objects.blobs import CoarseFrame, find_blobs, whole_frame
from focal_ros.active.objects.subjects import Observation, Subject, recognise
from focal_ros.active.scoring import Scorer
from focal_ros.active.views import View
from focal_ros.arrays import Floats

_CROPS = 3  # a view
_PROGRESS = 0.005  # the relative fall in energy that counts as an improvement
_DOUBT = 0.1  # how much lower than its crop's a subject's energy may turn out to be


class SubjectTracker:
    """`scale` is the size of the space searched. A goal's target is its only subject."""

    def __init__(self, goal: Goal, score: Scorer, start: Floats, scale: float) -> None:
        self._score, self._prompted = score, bool(goal.prompt)
        self._guessed_depth = 0.3 * scale
        self._subjects: list[Subject] = []
        self._target = None
        if goal.target is not None:
            radius = 0.25 * (math.dist(goal.target, start) or scale)
            self._target = Subject(goal.target, np.zeros((3, 3)), radius)

    def most_promising(self) -> Subject | None:
        """The lowest energy, with the benefit of the doubt for what has had few visits."""

        def hope(one: Subject) -> float:
            return one.energy - _DOUBT * abs(one.energy) / (1 + one.visits + one.stale) ** 2

        matching = [one for one in self._subjects if one.matches]
        unchecked = [one for one in self._subjects if one.visits + one.stale < 2]
        return self._target or min(matching or unchecked or self._subjects, key=hope, default=None)

    def update(self, view: View, coarse: CoarseFrame, aimed: Subject | None) -> None:
        """`aimed` is the subject that the view was meant to show."""
        if aimed:
            if not aimed.visits:  # a real view replaces the crop that stood in for one
                aimed.energy, aimed.matches = math.inf, False
            improved = view.energy < aimed.energy - _PROGRESS * abs(view.energy)
            aimed.stale = 0 if improved and not view.blank else aimed.stale + 1
            aimed.visits += 1
            aimed.note(view.energy, view.matches)
        if view.blank:
            return
        blobs = find_blobs(coarse, thorough=self._prompted or self._target is not None)
        observations = [Observation(blob, coarse.frame, self._guessed_depth) for blob in blobs]
        if self._target:
            for observation in observations:
                self._target.size_up(observation)
            return
        if aimed:
            aimed.complete(observations)
        hunting = not (aimed and aimed.matches)
        self._score_crops(self._worth_a_crop(observations, aimed, hunting), coarse)
        # A view that beats everything in it is a subject of its own: a poster, a whole room.
        lowest = min((one.energy for one in self._subjects), default=math.inf)
        if hunting and view.energy < lowest - _DOUBT * abs(view.energy):
            whole = Observation(whole_frame(coarse), coarse.frame, self._guessed_depth)
            self._subjects.append(Subject.first_seen(whole))
            self._subjects[-1].note(view.energy, view.matches)

    def _worth_a_crop(
        self, observations: list[Observation], aimed: Subject | None, hunting: bool
    ) -> dict[Subject, Observation]:
        """Assigns observations to subjects; returns those that are new, or now seen larger."""
        chosen: dict[Subject, Observation] = {}
        for observation in observations:
            # What is being framed may be only a leaf of the thing.
            whole = aimed is not None and aimed.is_part_of(observation)
            whole &= self._prompted or not observation.blob.cut_off
            wanted = (hunting or whole) and len(chosen) < _CROPS
            if subject := recognise(observation, self._subjects):
                subject.fuse(observation)
                larger = observation.blob.radius_px > 1.7 * subject.crop_px
                if wanted and larger and not subject.visits:
                    chosen.setdefault(subject, observation)
            elif wanted:
                self._subjects.append(Subject.first_seen(observation))
                chosen[self._subjects[-1]] = observation
        return chosen

    def _score_crops(self, chosen: dict[Subject, Observation], coarse: CoarseFrame) -> None:
        crops = [observation.blob.crop(coarse.frame.for_model) for observation in chosen.values()]
        scores = self._score(crops) if crops else []
        for (subject, observation), score in zip(chosen.items(), scores, strict=True):
            subject.crop_px = observation.blob.radius_px
            subject.note(score.energy, score.matches)
