import json
import shutil

import numpy as np
import pytest
from in_process import started
from media import encoded, write_video
from PIL import Image

from relens.data.inspection import inspect
from relens.data.listing import list_footage
from relens.data.pictures import decode
from relens.data.reading import Reader
from relens.data.snapshot import Snapshot
from relens.errors import InputError, RelensError, TooLargeError


def numbered(count):
    """Frames whose bright column says which one they are."""
    return [Image.fromarray(np.tile(np.uint8(np.arange(4 * count) // 4 == n) * 255, (32, 1))) for n in range(count)]


def number_of(picture):
    return int(np.asarray(picture.image)[8, :, 0].reshape(-1, 4).sum(1).argmax())


@pytest.fixture
def data(scenes, tmp_path):
    return shutil.copytree(scenes.source.parent, tmp_path / "data")


def run_ingest(store, data, footage="footage", holdout="holdout.json", **settings):
    run = started(store, "", data / "source.json", data / footage, data / holdout, [{"data": settings}])
    return run.snapshots, run.skipped


def edit(file, change):
    document = json.loads(file.read_text())
    change(document)
    file.write_text(json.dumps(document))


@pytest.mark.parametrize(
    ("mode", "kind"), [("L", "JPEG"), ("CMYK", "JPEG"), ("RGBA", "PNG"), ("P", "PNG"), ("I;16", "PNG"), ("RGB", "WEBP")]
)
def test_every_colour_mode_decodes_to_the_same_grey(mode, kind):
    grey = (
        Image.new(mode, (40, 20), 102 * 257) if mode == "I;16" else Image.new("RGB", (40, 20), (102,) * 3).convert(mode)
    )
    picture = decode(encoded(grey, kind), 80)
    assert (picture.width, picture.height, picture.image.size) == (40, 20, (80, 40))
    np.testing.assert_allclose(np.asarray(picture.image), 102, atol=2)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_exif_rotation_is_applied(kind):
    upright = Image.new("RGB", (400, 200))
    upright.paste("white", (0, 0, 200, 100))
    exif = Image.Exif()
    exif[0x0112] = 6
    picture = decode(encoded(upright.rotate(90, expand=True), kind, exif=exif), 40)
    assert (picture.width, picture.height) == (400, 200)
    assert (np.asarray(picture.image)[5::10, 10::20, 0] > 128).tolist() == [[True, False], [False, False]]


def test_too_many_pixels_are_refused():
    with pytest.raises(TooLargeError, match="9000×8000"):
        decode(encoded(Image.new("1", (9000, 8000)), "PNG"), 64)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.TS", "libx264"), ("a.mkv", "libx265"), ("a.avi", "mpeg4"), ("a.webm", "libvpx-vp9")],
)
@pytest.mark.parametrize("budget", [None, 70, 6])
def test_video_frames_are_the_ones_that_they_claim_to_be(tmp_path, name, codec, budget):
    write_video(tmp_path / name, numbered(100), codec)
    frames = list(Reader(list_footage(tmp_path), 400, "", budget, burst=2))
    assert len(frames) == (budget or 100)
    assert [number_of(frame.picture) for frame in frames] == [frame.position for frame in frames]
    assert frames[-1].position > 60
    np.testing.assert_allclose(
        [frame.seconds for frame in frames], [frame.position / 25 for frame in frames], atol=0.05
    )


@pytest.mark.parametrize("budget", [None, 10])
def test_odd_timestamps_lose_and_repeat_no_frame(tmp_path, budget):
    frames = numbered(60)
    write_video(tmp_path / "variable.mkv", frames, times=[9000 + number * (1 + number // 20) for number in range(60)])
    for half in 0, 1:  # A recorder that restarts, and goes on in the same file.
        write_video(tmp_path / "half.ts", frames[30 * half :][:30], times=range(500 - 400 * half, 999))
        with (tmp_path / "restarted.ts").open("ab") as file:
            file.write((tmp_path / "half.ts").read_bytes())
    for name in "variable.mkv", "restarted.ts":
        read = list(Reader(list_footage(tmp_path / name), 240, "", budget, burst=2))
        assert len(read) == (budget or 60)
        assert [number_of(frame.picture) for frame in read] == [frame.position for frame in read]


def test_a_rotated_video_is_read_upright(tmp_path):
    write_video(tmp_path / "a.mp4", [image.rotate(90, expand=True) for image in numbered(8)], rotation=-90)
    assert [number_of(frame.picture) for frame in Reader(list_footage(tmp_path), 32, "")] == list(range(8))


def test_a_cut_off_video_keeps_its_start_and_is_named(tmp_path, scenes):
    video = tmp_path / "a.mp4"
    write_video(video, [Image.open(path) for path in sorted(scenes.footage.iterdir())] * 3, movflags="faststart")
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    found = inspect(video)
    assert 5 < found.images < 36
    assert "cut off" in found.skipped[0].reason


def test_a_playlist_is_not_followed(tmp_path):
    write_video(tmp_path / "real.mp4", numbered(8))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    with pytest.raises(InputError, match="no readable"):
        inspect(tmp_path / "list.mp4")


def test_bad_files_are_named_and_the_rest_is_kept(data):
    footage = data / "footage"
    (footage / "cut.jpg").write_bytes((footage / "footage_0000.jpg").read_bytes()[:2000])
    for name in "empty.png", "notes.txt", ".DS_Store", "._footage_0000.jpg", "broken.json":
        (footage / name).touch()
    (footage / "footage_0001.jpg").rename(footage / "Straße 1.JPG")
    found = inspect(footage)
    assert (found.format, found.images) == ("images", 12)
    assert {one.path.rpartition("/")[2] for one in found.skipped} == {
        "cut.jpg",
        "empty.png",
        "notes.txt",
        "broken.json",
    }


def test_coco_as_other_tools_save_it(data):
    clean = inspect(data / "source.json")

    def change(document):
        for image in document["images"]:
            image["file_name"] = "C:\\old\\" + image["file_name"].replace("/", "\\").upper()
        for annotation in document["annotations"]:
            annotation.update(category_id=annotation["category_id"] * 7 - 7, image_id=str(annotation["image_id"]))
        for category in document["categories"]:
            category["id"] = category["id"] * 7 - 7

    edit(data / "source.json", change)
    (data / "source.json").write_bytes(b"\xef\xbb\xbf" + (data / "source.json").read_bytes())
    assert inspect(data / "source.json") == clean
    assert clean.boxes > clean.images == 40


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda coco: coco.pop("categories"), "categories: Field required"),
        (lambda coco: coco["annotations"][2].update(bbox=[1, 2]), r"annotations\.2\.bbox"),
        (lambda coco: coco["annotations"][2].update(category_id=9), "unlisted category 9"),
        (lambda coco: coco["images"][1].update(id=1), "two images the same id"),
        (lambda coco: coco.update(annotations=[]), "has no boxes"),
        (lambda coco: coco["categories"][0].update(name="lorry"), "'lorry' is not among the source's"),
        (lambda coco: [image.update(width=9) for image in coco["images"][:5]], "5 of 10 files in the holdout"),
        (lambda coco: [one.update(bbox=[0.1, 0.2, 0.3, 0.4]) for one in coco["annotations"]], "fractions"),
    ],
)
def test_a_bad_holdout_is_named(store, data, change, message):
    edit(data / "holdout.json", change)
    with pytest.raises(InputError, match=message):
        run_ingest(store, data)


def test_classes_match_by_name_and_through_the_map(store, data):
    names = {"car": "CAR", "bus": "coach", "truck": "truck"}
    edit(data / "holdout.json", lambda coco: [one.update(name=names[one["name"]]) for one in coco["categories"]])
    holdout = Snapshot(store, run_ingest(store, data, classes={"Coach": "bus", "truck": None})[0].holdout)
    assert holdout.classes == ["car", "bus"]
    assert {box.label for frame in holdout.frames for box in frame.boxes} == {"car", "bus"}


def test_a_snapshot_is_named_by_its_content_alone(store, scenes, data):
    first = run_ingest(store, scenes.source.parent)[0]
    assert run_ingest(store, data)[0] == first
    shutil.copy(data / "source/source_0000.jpg", data / "footage/footage_0003.jpg")
    changed = run_ingest(store, data)[0]
    assert (changed.source, changed.holdout) == (first.source, first.holdout)
    assert changed.footage != first.footage


def test_footage_carries_no_labels(store, data):
    footage = Snapshot(store, run_ingest(store, data, footage="source.json", frames=10, burst=2)[0].footage)
    assert [frame.position for frame in footage.frames] == [0, 1, 8, 9, 16, 17, 24, 25, 32, 33]
    assert not any(frame.boxes for frame in footage.frames)


def test_holdout_frames_are_kept_out_even_when_re_encoded(store, data):
    first, second, third, *_ = sorted((data / "holdout").iterdir())
    shutil.copy(first, data / "footage/copy.jpg")
    shutil.copy(first, data / "source/source_0005.jpg")
    Image.open(second).resize((512, 320)).save(data / "footage/again.jpg", quality=50)
    write_video(data / "footage/clip.mp4", [Image.open(third)])
    snapshots, skipped = run_ingest(store, data)
    assert {one.path for one in skipped} == {"copy.jpg", "again.jpg", "clip.mp4#0", "source/source_0005.jpg"}
    assert (len(Snapshot(store, snapshots.footage)), len(Snapshot(store, snapshots.source))) == (12, 39)
    with pytest.raises(InputError, match="Every frame of the footage"):
        run_ingest(store, data, footage="holdout")


def test_a_damaged_pack_is_not_trained_on(store, data):
    footage = Snapshot(store, run_ingest(store, data)[0].footage)
    for blob in store.path("frames").iterdir():
        blob.write_bytes(blob.read_bytes()[::-1])
    with pytest.raises(RelensError, match="damaged"):
        footage.picture(0, 64)
