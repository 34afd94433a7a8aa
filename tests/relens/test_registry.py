from concurrent.futures import ThreadPoolExecutor

import pytest

from relens.errors import InputError, NotFoundError, RefusedError, RelensError
from relens.store.registry import Camera, PinnedError, Verdict, Version
from relens.store.store import Store, blob_key


@pytest.fixture
def camera(any_store):
    return Camera(any_store, "toll")


def version_of(checksum):
    return Version(checksum=checksum, weights="weights")


def judged(camera, model, outcome="passed", **changes):
    version, served = camera.register(version_of(camera.store.put_blob(model))), camera.served()
    fields = {"candidate": version.checksum, "incumbent": served and served.checksum, "reasons": ["Because."]}
    camera.record_verdict(version.number, outcome, Verdict(outcome=outcome, **fields | changes))
    return version.number


@pytest.mark.parametrize("name", ["", "../x", "a/b", ".", "..", "-x", "a b", "a\n", "x" * 64, "é"])
def test_a_name_that_is_not_a_plain_word_is_refused(store, name):
    with pytest.raises(InputError, match="camera name"):
        Camera(store, name)


def test_promotion_needs_a_pass_for_that_very_file(camera):
    unjudged = camera.register(version_of(camera.store.put_blob(b"a"))).number
    cases = [(unjudged, "not judged"), (judged(camera, b"b", "refused"), "Because")]
    for number, message in [*cases, (judged(camera, b"c", candidate="another"), "not judged")]:
        with pytest.raises(RefusedError, match=message):
            camera.promote(number)
    assert camera.served() is None


def test_a_later_refusal_withdraws_a_pass(camera):
    judged(camera, b"a")
    with pytest.raises(RefusedError):
        camera.promote(judged(camera, b"a", "refused"))


def test_of_many_that_beat_one_incumbent_only_one_is_promoted(camera):
    numbers = [judged(camera, bytes([index])) for index in range(8)]
    with ThreadPoolExecutor(8) as pool:
        errors = [future.exception() for future in [pool.submit(camera.promote, number) for number in numbers]]
    assert errors.count(None) == 1
    assert camera.service().stack == [numbers[errors.index(None)]]
    assert all("has changed" in str(error) for error in errors if error)


def test_versions_registered_together_get_their_own_numbers(camera):
    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(lambda index: camera.register(version_of(str(index))), range(12)))
    assert sorted(version.number for version in versions) == list(range(1, 13))
    assert camera.register(version_of("3")) == versions[3]


def test_rollback_retraces_promotions_and_force_is_recorded(camera):
    camera.promote(judged(camera, b"a"))
    camera.promote(judged(camera, b"b", "refused"), force=True)
    assert camera.roll_back() == camera.served().number == 1
    assert [change.action for change in camera.service().history] == ["promoted", "forced", "rolled back to"]
    with pytest.raises(InputError, match="no earlier version"):
        camera.roll_back()


def test_a_rollback_pins_the_camera_until_it_is_unpinned(camera):
    camera.promote(judged(camera, b"a"))
    camera.promote(judged(camera, b"b"))
    camera.roll_back()
    with pytest.raises(PinnedError, match="unpin"):
        camera.promote(judged(camera, b"c"))
    camera.unpin()
    camera.promote(3)
    assert camera.service().stack == [1, 3]


def test_a_damaged_file_is_not_promoted(camera):
    number = judged(camera, b"a")
    camera.store.write(blob_key(camera.version(number).checksum), b"b")
    with pytest.raises(RelensError, match="damaged"):
        camera.promote(number)


def test_a_missing_or_newer_store_is_named(store, tmp_path):
    with pytest.raises(NotFoundError, match="no store"):
        Store(tmp_path / "absent")
    store.write("store.json", b'{"format": 2}')
    with pytest.raises(InputError, match="newer relens"):
        Store(store.location, create=True)
