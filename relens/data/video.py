"""Frames from video files. Frames are counted by packet, so odd timestamps cannot lose or repeat one."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from relens.data.pictures import check_pixels
from relens.errors import InputError

if TYPE_CHECKING:
    import av
    from av.container import InputContainer
    from av.video.stream import VideoStream

# A playlist under a video's name would otherwise make FFmpeg open whatever files and addresses it lists.
_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,h264,hevc", "protocol_whitelist": "file"}


class Keyframe(NamedTuple):
    packet: int
    position: int
    """Where it is shown. Some frames that are stored after a keyframe can be shown before it."""


@dataclass(frozen=True)
class VideoIndex:
    frames: int
    rate: float
    keyframes: list[Keyframe]
    cut_off: bool
    """The file ends before its own header says that it does."""


def index_video(path: Path) -> VideoIndex:
    """Count a video's frames and find its keyframes, without decoding."""
    keyframes: list[Keyframe] = []
    frames, packets, key_time = 0, 0, None
    with _opened(path) as (container, stream):
        for packet in _packets(container, stream):
            if packet.is_keyframe:
                keyframes.append(Keyframe(packets, frames))
                key_time = packet.pts
            elif _is_before(packet.pts, key_time):
                keyframes[-1] = keyframes[-1]._replace(position=keyframes[-1].position + 1)
            else:
                key_time = None
            frames += bool(keyframes) and not packet.is_discard  # A trimmed file keeps packets that it does not show.
            packets += 1
        if not frames:
            raise InputError("the video has no frames")
        cut_off = packets < stream.frames and container.format.name != "avi"  # An AVI also counts dropped frames.
        return VideoIndex(frames, float(stream.average_rate or stream.guessed_rate or 25), keyframes, cut_off)


def read_video(path: Path, index: VideoIndex, positions: Sequence[int]) -> Generator[tuple[int, float, Image.Image]]:
    """The position, time in seconds and upright image of the frames at `positions`.

    Only the stretches from a keyframe to a wanted frame are decoded.
    """
    wanted = set(positions)
    with _opened(path) as (container, stream):
        stream.codec_context.thread_type = "AUTO"
        start = float((stream.start_time or 0) * (stream.time_base or 0))
        for position, frame in _decoded(container, stream, _stretches(index, wanted)):
            if position in wanted:
                wanted.remove(position)
                seconds = position / index.rate if frame.time is None else frame.time - start
                image = frame.to_image()
                yield position, seconds, image.rotate(frame.rotation, expand=True) if frame.rotation else image


def _stretches(index: VideoIndex, wanted: set[int]) -> dict[int, range]:
    """The positions to decode from each starting packet. Neighbouring groups of pictures are joined."""
    stretches: dict[int, range] = {}
    first = None
    for keyframe, following in pairwise([*index.keyframes, Keyframe(0, index.frames)]):
        inside = wanted.intersection(range(keyframe.position, following.position))
        first = (first or keyframe) if inside else None
        if first:
            stretches[first.packet] = range(first.position, max(inside) + 1)
    return stretches


def _decoded(
    container: InputContainer, stream: VideoStream, stretches: dict[int, range]
) -> Iterator[tuple[int, av.VideoFrame]]:
    position, stop, key_time = 0, 0, None
    for number, packet in enumerate(_packets(container, stream)):
        if number in stretches:
            if position < stop:  # The decoder still holds the end of the stretch before.
                yield from enumerate(stream.decode(None), start=position)
            stream.codec_context.flush_buffers()
            position, stop, key_time = stretches[number].start, stretches[number].stop, packet.pts
        for frame in stream.decode(packet) if position < stop else ():
            if not _is_before(frame.pts, key_time):
                yield position, frame
                position, key_time = position + 1, None
    if position < stop:
        yield from enumerate(stream.decode(None), start=position)


def _packets(container: InputContainer, stream: VideoStream) -> Iterator[av.Packet]:
    return (packet for packet in container.demux(stream) if packet.size)


def _is_before(time: int | None, other: int | None) -> bool:
    return time is not None and other is not None and time < other


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    import av  # Slow to load, and a folder of images has no need of it.

    try:
        with av.open(f"file:{path}", "r", container_options=_OPTIONS) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise InputError("the file has no video track that can be decoded")
            stream = container.streams.video[0]
            check_pixels(stream.codec_context.width, stream.codec_context.height)
            yield container, stream
    except av.FFmpegError as error:
        raise InputError(f"the video is damaged or cut off ({error.strerror})") from None
