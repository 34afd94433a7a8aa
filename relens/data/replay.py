"""Older footage to train on again, so that learning the night does not cost the day."""

import itertools

import numpy as np

from relens.data.looks import ALIKE, LOOK_SOURCE, distances, look_of
from relens.data.snapshot import Snapshot


def looks_of(snapshot: Snapshot) -> np.ndarray:
    return np.array([look_of(snapshot.picture(index, LOOK_SOURCE).image) for index in range(len(snapshot))])


def replayed(older: Snapshot, new: Snapshot, count: int) -> list[int]:
    """Up to `count` of the older frames. The fewer frames look like one, the likelier it is to be taken."""
    theirs, ours, known = looks_of(older), looks_of(new), {frame.checksum for frame in new.frames}
    both = np.concatenate([theirs, ours])
    alike = np.array([(distances(look[None], both) < ALIKE).sum() for look in theirs])
    order = np.argsort(np.random.default_rng(0).exponential(size=len(older)) * alike).tolist()
    return sorted(itertools.islice((index for index in order if older.frames[index].checksum not in known), count))
