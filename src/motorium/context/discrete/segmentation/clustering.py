"""Agglomerative clustering of windows by their random effects z, refined by Viterbi alignment.

Short blocks are merged with their neighbours into segments, and segments with each other into
contexts, while a likelihood-ratio test finds that one z explains both about as well as two. Viterbi
alignment then moves the boundaries, and contexts with only brief visits are dropped.
"""

import heapq
from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from motorium.context.discrete import markov
from motorium.context.discrete.random_effects import combine, effects_posterior
from motorium.context.discrete.segmentation.runs import cut_runs, steps_between
from motorium.context.discrete.segmentation.shared_model import (
    SharedModel,
)
from motorium.core import Array, Indices, Mask
from motorium.dynamics import student_cost, student_inflation
from motorium.identify import Windows
from motorium.numerics import InformationForm

LEAST_VISIT_TIME = 2.0  # s of motion in one visit, before something counts as a context
# Contexts differ by at least this squared error per window, in variances, summed over the joints.
# No model is exact, so with enough data any two segments would differ significantly.
LEAST_SEPARATION = 4.0

_BLOCK_TIME = 0.5  # s
_LEAST_SEED_TIME = 1.0  # s of motion in a segment that may start a context
# The variances by which a context must beat all others, for a window to count for it.
_LEAST_MARGIN = 1.0
# The variances of error in one joint, beyond which a window belongs to no context.
_OUTLIER_THRESHOLD = 36.0
_ROUNDS = 3


class _Cluster(NamedTuple):
    """Some windows' information on their z. Their log evidence is `gain` less `complexity`."""

    information: InformationForm
    seconds: float  # of motion
    z: Array  # the most probable
    gain: float  # in log probability, of that z over zero
    complexity: float  # minus the log of the Occam factor

    @classmethod
    def of(cls, information: InformationForm, seconds: float) -> Self:
        posterior = effects_posterior(information)
        z = posterior.mean()
        complexity = np.linalg.slogdet(posterior.precision)[1] / 2
        return cls(information, seconds, z, float(z @ posterior.vector) / 2, complexity)

    def joined(self, other: Self) -> Self:
        return self.of(combine([self.information, other.information]), self.seconds + other.seconds)


_Distance = Callable[[_Cluster, _Cluster], float]


class Clustering:
    """Finds the contexts among windows, each of whose `runs` is mostly of one context."""

    def __init__(
        self, model: SharedModel, windows: Windows, runs: list[slice], separation: float
    ) -> None:
        self._windows, self._separation = windows, separation
        self._deviations = model.deviations(windows, runs)
        self._moving = windows.moving * windows.duration
        self._steps = steps_between(windows)
        self._use_noise_of(model)

    def labels(self, most: int) -> Indices:
        """Return each window's context, of at most `most`; -1 where none fits, as in a push."""
        blocks = [self._cluster(run) for run in cut_runs(self._windows, _BLOCK_TIME)]
        contexts = _group_segments(_join_neighbours(blocks, self._distance), self._distance)
        labels, errors = self._assign(_merge(contexts, self._distance, most))
        for _ in range(_ROUNDS):
            inliers, variance_features = labels >= 0, self._deviations.variance_features
            observed = variance_features[inliers], errors[inliers], self._windows.duration[inliers]
            self._use_noise_of(self._model.with_noise(*observed))
            contexts = [self._cluster(labels == k, errors) for k in np.unique(labels[inliers])]
            labels, errors = self._assign(_merge(contexts, self._distance, most))
        return labels

    def _use_noise_of(self, model: SharedModel) -> None:
        self._model, self._variance = model, model.variance(self._deviations.variance_features)
        self._correlation_time = max(
            model.fit_state.correlation_time.mean(), self._windows.duration.max()
        )
        self._tempering = self._windows.duration[:, None] / self._correlation_time

    def _cluster(self, which: slice | Mask, errors: Array | None = None) -> _Cluster:
        variance = self._variance[which]
        if errors is not None:
            variance = variance * student_inflation(errors[which], variance)
        information = self._deviations.select(which).information(self._tempering[which] / variance)
        return _Cluster.of(information, self._moving[which].sum())

    def _distance(self, a: _Cluster, b: _Cluster) -> float:
        """Return the log-likelihood lost by merging, over the most that one context may lose."""
        both = a.joined(b)
        by_chance = a.complexity + b.complexity - both.complexity
        rate = self._separation / self._correlation_time
        return (a.gain + b.gain - both.gain) / allowed_loss(a.seconds, b.seconds, by_chance, rate)

    def _assign(self, contexts: list[_Cluster]) -> tuple[Indices, Array]:
        """Return the labels and their errors, after dropping contexts with only brief visits."""
        errors = np.array([self._deviations.errors(context.z) for context in contexts])
        costs = 2 * student_cost(errors**2 / self._variance).sum(axis=2).T
        while True:
            labels = markov.viterbi(-0.5 * costs * self._tempering, markov.USUAL_RATE, self._steps)
            own = errors[labels, np.arange(len(labels))]
            largest_error = (own**2 / self._variance).max(axis=1)
            inliers = largest_error <= max(_OUTLIER_THRESHOLD, np.median(largest_error))
            visits = self._longest_visits(labels, costs, inliers)
            if len(visits) == 1 or visits.min() >= LEAST_VISIT_TIME:
                return np.where(inliers, labels, -1), own
            kept = np.arange(len(visits)) != visits.argmin()
            errors, costs = errors[kept], costs[:, kept]

    def _longest_visits(self, labels: Indices, costs: Array, inliers: Mask) -> Array:
        """Return each context's most seconds, in one visit, of motion that no other explains."""
        own = labels[:, None] == np.arange(costs.shape[1])
        distinct = np.where(own, np.inf, costs).min(axis=1) - costs[own] > _LEAST_MARGIN
        starts, longest = np.flatnonzero(np.diff(labels, prepend=-1)), np.zeros(own.shape[1])
        visits = np.add.reduceat(self._moving * (distinct & inliers), starts)
        np.maximum.at(longest, labels[starts], visits)
        return longest


def allowed_loss(first: float, second: float, by_chance: float, rate: float) -> float:
    """Return the log-likelihood that merging two parts of one context may lose.

    They have `first` and `second` seconds of motion, and may differ by `rate` variances a second.
    """
    return max(by_chance, rate * first * second / ((first + second) or 1.0) / 2, 1.0)


def _join_neighbours(blocks: list[_Cluster], distance: _Distance) -> list[_Cluster]:
    """Return the segments that successive blocks form, joining the most alike first."""
    groups, ends = dict(enumerate(blocks)), list(range(1, len(blocks) + 1))
    starts = {end: start for start, end in enumerate(ends)}
    queue: list[tuple[float, int, int, int]] = []

    def push_pair(left: int | None) -> None:
        if left is not None and (right := ends[left]) in groups:
            heapq.heappush(queue, (distance(groups[left], groups[right]), left, right, ends[right]))

    for start in groups:
        push_pair(start)
    while queue and queue[0][0] < 1.0:
        _, left, right, end = heapq.heappop(queue)
        if left in groups and right in groups and ends[right] == end:
            groups[left] = groups[left].joined(groups.pop(right))
            ends[left], starts[end] = end, left
            push_pair(left)
            push_pair(starts.get(left))
    return list(groups.values())


def _group_segments(segments: list[_Cluster], distance: _Distance) -> list[_Cluster]:
    """Give each segment, longest first, to the context that it is like, or let it start one."""
    first, *others = sorted(segments, key=lambda segment: -segment.seconds)
    contexts = [first]
    for segment in others:
        if segment.seconds < _LEAST_SEED_TIME:
            break
        distances = [distance(context, segment) for context in contexts]
        nearest = int(np.argmin(distances))
        if distances[nearest] < 1.0:
            contexts[nearest] = contexts[nearest].joined(segment)
        elif len(contexts) < markov.MOST_STATES:
            contexts.append(segment)
    return contexts


def _merge(contexts: list[_Cluster], distance: _Distance, most: int) -> list[_Cluster]:
    """Join the two most alike contexts until all differ and there are few enough."""
    while len(contexts) > 1:
        pairs = combinations(range(len(contexts)), 2)
        least, a, b = min((distance(contexts[a], contexts[b]), a, b) for a, b in pairs)
        if least >= 1.0 and len(contexts) <= most:
            break
        others = [context for k, context in enumerate(contexts) if k not in (a, b)]
        contexts = [contexts[a].joined(contexts[b]), *others]
    return contexts
