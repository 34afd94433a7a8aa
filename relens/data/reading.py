"""Opening the files of a listing, and setting aside those that cannot be used."""

import contextlib
import io
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from PIL import Image

from relens.data.bursts import plan_bursts
from relens.data.entries import Entry, Listing
from relens.data.files import is_video
from relens.data.pictures import Picture, decode, fit
from relens.data.records import Box, Frame, Skipped
from relens.data.video import VideoIndex, index_video, read_video
from relens.digests import digest
from relens.errors import InputError, TooLargeError
from relens.progress import track

MAX_IMAGE_BYTES = 256 << 20
_READ_AHEAD = 16


@dataclass(frozen=True)
class Loaded:
    entry: Entry
    name: str
    picture: Picture
    original: bytes | Image.Image
    position: int
    seconds: float | None = None
    boxes: tuple[Box, ...] = ()
    """In the upright image's pixels, and within it."""

    def stored(self) -> tuple[Frame, bytes]:
        """The frame as a snapshot keeps it: an image's own bytes, or a video frame as a JPEG."""
        if isinstance(self.original, bytes):
            data, clip = self.original, re.sub(r"[0-9]+(?=[^0-9/]*$)", "", self.name.rpartition(".")[0])
        else:
            encoded = io.BytesIO()
            self.original.save(encoded, "JPEG", quality=95)
            data, clip = encoded.getvalue(), self.entry.name
        frame = Frame(
            name=self.name,
            width=self.picture.width,
            height=self.picture.height,
            checksum=digest(data),
            clip=clip,
            position=self.position,
            seconds=self.seconds,
            boxes=self.boxes,
        )
        return frame, data


class Reader:
    """Yields a listing's frames in order, scaled to `long_side`, and adds what fails to `skipped`.

    With a `budget`, it yields at most that many frames, in bursts spread evenly over the whole listing.
    """

    def __init__(self, listing: Listing, long_side: int, task: str, budget: int | None = None, burst: int = 1) -> None:
        self.skipped = list(listing.skipped)
        self.unreadable: list[Skipped] = []
        """The files in `skipped` that gave no frame at all."""
        self.gone = 0
        """How many of those do not exist."""
        self._long_side, self._task = long_side, task
        self._videos: dict[Entry, VideoIndex] = {}
        entries = [entry for entry in listing.entries if not is_video(entry.path) or self._index(entry)]
        self._plan = plan_bursts(entries, self._videos, budget, burst)
        self.files = len(self._plan) + len(self.unreadable)

    def __iter__(self) -> Iterator[Loaded]:
        count = 0
        for loaded in track(self._frames(), self._task, sum(len(positions) for _, positions in self._plan)):
            count += 1
            yield loaded
        if not count:
            first = (self.unreadable or self.skipped)[0]
            raise InputError(f"There is no readable image or video among {self.files} ({first.path}: {first.reason}).")

    def _index(self, entry: Entry) -> bool:
        try:
            self._videos[entry] = index_video(entry.volume.local(entry.path))
        except (InputError, FileNotFoundError, PermissionError) as error:
            self._set_aside(entry, error)
        return entry in self._videos

    def _frames(self) -> Iterator[Loaded]:
        with ThreadPoolExecutor() as pool:
            for start in range(0, len(self._plan), _READ_AHEAD):
                chunk = self._plan[start : start + _READ_AHEAD]
                images = [None if is_video(entry.path) else pool.submit(self._image, entry) for entry, _ in chunk]
                for (entry, positions), image in zip(chunk, images, strict=True):
                    if image is None:
                        yield from self._video(entry, positions)
                    elif isinstance(error := image.exception(), InputError | OSError):
                        self._set_aside(entry, error)
                    else:
                        yield self._with_boxes(image.result())

    def _image(self, entry: Entry) -> Loaded:
        if entry.volume.stamp(entry.path).size > MAX_IMAGE_BYTES:
            raise TooLargeError(f"the file is larger than {MAX_IMAGE_BYTES >> 20} MiB")
        data = entry.volume.read(entry.path)
        picture = decode(data, self._long_side)
        if entry.stated_size not in (None, (picture.width, picture.height)):
            stated = "×".join(map(str, entry.stated_size or ()))
            raise InputError(f"its labels are for {stated} pixels, but upright it is {picture.width}×{picture.height}")
        numbers = re.findall(r"[0-9]{1,18}", PurePosixPath(entry.name).stem)
        return Loaded(entry, entry.name, picture, data, int(numbers[-1]) if numbers else 0)

    def _with_boxes(self, loaded: Loaded) -> Loaded:
        entry, bounds, boxes = loaded.entry, (loaded.picture.width, loaded.picture.height) * 2, []
        for box in entry.boxes:
            left, top, right, bottom = (
                float(min(max(0, round(value * side, 3) if entry.relative else value), side))
                for value, side in zip(box.xyxy, bounds, strict=True)
            )
            if left < right and top < bottom:
                boxes.append(box._replace(xyxy=(left, top, right, bottom)))
            else:
                self.skipped.append(Skipped(path=entry.shown, reason=f"a box of {box.label} lies outside the image"))
        return replace(loaded, boxes=tuple(boxes))

    def _video(self, entry: Entry, positions: Sequence[int]) -> Iterator[Loaded]:
        index, count = self._videos[entry], 0
        problem = "the video is cut off" if index.cut_off else None
        try:
            with contextlib.closing(read_video(entry.volume.local(entry.path), index, positions)) as frames:
                for position, seconds, image in frames:
                    count += 1
                    yield Loaded(
                        entry, f"{entry.name}#{position}", fit(image, self._long_side), image, position, seconds
                    )
        except InputError as error:
            problem = str(error)
        if not count:
            self._set_aside(entry, problem or "the video has no frame that can be decoded")
        elif problem:
            self.skipped.append(Skipped(path=entry.shown, reason=f"{problem}; kept {count} frames before that"))

    def _set_aside(self, entry: Entry, cause: object) -> None:
        reason = f"the file cannot be opened ({cause.strerror})" if isinstance(cause, OSError) else str(cause)
        self.unreadable.append(Skipped(path=entry.shown, reason=reason))
        self.gone += isinstance(cause, FileNotFoundError)
        self.skipped.append(self.unreadable[-1])
