from relens.data.records import Box
from relens.evaluation.mistakes import KINDS, mistakes


def box(left, label="car", **fields):
    return Box((left, 0, left + 10, 10), label, **fields)


def test_each_kind_of_mistake_is_counted_once():
    truth = [box(0), box(20, "bus"), box(40), box(80, crowd=True)]
    found = [box(0), box(1), box(20), box(46), box(60), box(81)]
    confusion, counts = mistakes([truth, []], [found, []], ["car", "bus"])
    assert counts == dict.fromkeys(KINDS, 1)
    assert confusion.tolist() == [[1, 0, 1], [1, 0, 0], [3, 0, 0]]
