"""Images and videos written again, with boxes drawn on them."""

import re
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from PIL import Image

from relens.data.drawing import drawn
from relens.data.pictures import decode, fit
from relens.data.reading import Loaded
from relens.data.records import Box
from relens.errors import InputError

_TICK = Fraction(1, 1000)


def check_new_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty; name a new folder.")


class Annotated:
    """An image becomes a JPEG file and a video an H.264 mp4 file, under its own name in the new `folder`."""

    def __init__(self, folder: Path, classes: list[str]) -> None:
        check_new_folder(folder)
        self._folder, self._classes = folder, classes
        self._source: Path | None = None
        self._video: Any = None
        self._tick = -1

    def add(self, loaded: Loaded, boxes: Sequence[Box]) -> None:
        side, original = max(loaded.picture.width, loaded.picture.height), loaded.original
        image = drawn(
            decode(original, side) if isinstance(original, bytes) else fit(original, side), boxes, self._classes
        )
        if loaded.seconds is None:
            image.save(self._path(loaded.entry.name, ".jpg"), "JPEG", quality=90)
        else:
            self._add_frame(loaded, image, loaded.seconds)

    def close(self) -> None:
        if self._video:
            self._video.mux(self._video.streams.video[0].encode())
            self._video.close()
        self._video, self._tick = None, -1

    def _add_frame(self, loaded: Loaded, image: Image.Image, seconds: float) -> None:
        import av

        if loaded.entry.path != self._source:
            self.close()
            self._source, self._video = loaded.entry.path, av.open(f"file:{self._path(loaded.entry.name, '.mp4')}", "w")
            stream = self._video.add_stream("libx264", options={"preset": "veryfast"})
            stream.codec_context.width, stream.codec_context.height = (side + side % 2 for side in image.size)
            stream.codec_context.time_base = _TICK
        frame = av.VideoFrame.from_image(image)
        frame.pts = self._tick = max(self._tick + 1, round(seconds / _TICK))  # A recorder's clock may step back.
        frame.time_base = _TICK
        self._video.mux(self._video.streams.video[0].encode(frame))

    def _path(self, name: str, suffix: str) -> Path:
        """Inside the folder, whatever a file of labels calls the image."""
        path = self._folder.joinpath(*(part for part in re.split(r"[\\/]", name) if part.strip(".")))
        path = path if path.suffix.lower() == suffix else path.with_name(path.name + suffix)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.absolute()
