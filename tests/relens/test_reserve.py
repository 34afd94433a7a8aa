import numpy as np
import pytest

from relens.data.labels import Labels
from relens.data.records import Box, Frame
from relens.data.reserve import split_reserved
from relens.data.snapshot import Snapshot, write_snapshot
from relens.evaluation.reference import reference_boxes
from relens.evaluation.suggestions import most_worthwhile, worth


def footage(store, positions, rate=None):
    frames = [
        Frame(name=str(one), width=99, height=99, checksum="", clip="a", position=one, seconds=rate and one / rate)
        for one in positions
    ]
    return Snapshot(store, write_snapshot(store, [(frame, b"x") for frame in frames]))


@pytest.mark.parametrize("rate", [None, 25])
def test_a_frame_stays_on_its_side_whatever_else_is_read(store, rate):
    def sides(positions):
        parts = split_reserved(footage(store, positions, rate))
        return [{frame.position for frame in Snapshot(store, name).frames} for name in parts]

    (trained, reserved), (later_trained, later_reserved) = sides(range(1200)), sides(range(300, 4000, 7))
    assert len(reserved) == pytest.approx(200, abs=16) and len(trained | reserved) == 1200
    assert not reserved & (trained | later_trained) and not later_reserved & trained


def test_very_short_footage_is_all_trained_on(store):
    assert [split_reserved(footage(store, range(start, start + 16))) for start in range(0, 96, 16)] == [None] * 6


def test_doubtful_and_rare_boxes_count_neither_way(store):
    xyxy = np.array([[0.0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9]])
    labels = [Labels(xyxy, np.array([[1.0, 0], [0, 0], [0, 1]]))] + [Labels(xyxy[:1], np.array([[1.0, 0]]))] * 9
    first = reference_boxes(footage(store, range(10)), labels, ["car", "bus"], [])[0]
    assert [(box.xyxy[0], box.label) for box in first if not box.crowd] == [(0, "car")]
    assert len(first) == 1 + 2 * 2


def test_suggestions_favour_doubt_and_disagreement_and_spread_over_stretches():
    sure, unsure = (Box((0, 0, 9, 9), "car", score=score) for score in (0.99, 0.5))
    agreed, disputed = worth([sure], [sure], [sure]), worth([sure], [sure], [sure._replace(label="bus")])
    assert worth([], [], []) < agreed < worth([unsure], [unsure], [sure]) < disputed
    assert most_worthwhile([9, 8, 7, 1, 2], [0, 0, 0, 1, 1], 3) == [0, 1, 4]
