"""Spending a budget of frames on short bursts, spread evenly over images and videos."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence

from relens.data.entries import Entry
from relens.data.files import is_video
from relens.data.video import VideoIndex

_RATE = 5  # Frames a second within a burst: vehicles move between them, and can still be followed.


def plan_bursts(
    entries: list[Entry], videos: Mapping[Entry, VideoIndex], budget: int | None, burst: int
) -> list[tuple[Entry, Sequence[int]]]:
    """The entries to read, each with the positions of its frames."""
    lengths = [videos[entry].frames if is_video(entry.path) else 1 for entry in entries]
    total = sum(lengths)
    if budget is None or total <= budget:
        return list(zip(entries, map(range, lengths), strict=True))
    burst, offsets = min(burst, budget), [0, *itertools.accumulate(lengths)]
    bursts = budget // burst
    starts: dict[int, list[int]] = defaultdict(list)
    for place in (number * total // bursts for number in range(bursts)):
        index = bisect.bisect_right(offsets, place) - 1
        starts[index].append(place - offsets[index])
    plan: dict[int, Sequence[int]] = {}
    for index, positions in starts.items():
        if is_video(entries[index].path):
            plan[index] = _in_video(videos[entries[index]], positions, burst, total // budget)
        else:
            plan |= {one: [0] for one in range(len(entries))[index : index + burst] if not is_video(entries[one].path)}
    return [(entries[index], plan[index]) for index in sorted(plan)]


def _in_video(video: VideoIndex, starts: list[int], burst: int, longest_step: int) -> list[int]:
    if len(video.keyframes) >= len(starts):  # A burst that starts at a keyframe needs nothing decoded before it.
        starts = [video.keyframes[one * len(video.keyframes) // len(starts)].position for one in range(len(starts))]
    step = min(longest_step, max(1, round(video.rate / _RATE)))
    return sorted({position for start in starts for position in range(start, video.frames, step)[:burst]})
