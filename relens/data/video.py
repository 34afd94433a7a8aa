"""Frames from video files. Frames are counted by packet, so odd timestamps cannot lose or repeat one."""

import contextlib
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream
from PIL import Image

from relens.data.pictures import check_pixels
from relens.errors import InputError

# A playlist under a video's name would otherwise make FFmpeg open whatever files and addresses it lists.
_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,h264,hevc", "protocol_whitelist": "file"}


@dataclass(frozen=True)
class VideoIndex:
    frames: int
    rate: float
    keyframes: list[int]
    cut_off: bool
    """The file ends before its own header says that it does."""


def index_video(path: Path) -> VideoIndex:
    """Count a video's frames and find its keyframes, without decoding."""
    with _opened(path) as (container, stream):
        keys = [packet.is_keyframe for packet in container.demux(stream) if packet.size]
        if not any(keys):
            raise InputError("the video has no frames")
        keyframes = [position for position, key in enumerate(keys) if key]
        # An AVI header also counts the frames that its recorder dropped.
        cut_off = len(keys) < stream.frames and container.format.name != "avi"
        return VideoIndex(len(keys), float(stream.average_rate or stream.guessed_rate or 25), keyframes, cut_off)


def read_video(path: Path, index: VideoIndex, positions: Sequence[int]) -> Generator[tuple[int, float, Image.Image]]:
    """The position, time in seconds and upright image of the frames at `positions`.

    Only the stretches from a keyframe to a wanted frame are decoded.
    """
    wanted = set(positions)
    with _opened(path) as (container, stream):
        stream.thread_type = "AUTO"
        start = float((stream.start_time or 0) * (stream.time_base or 0))
        for position, frame in _decoded(container, stream, _stretches(index, wanted)):
            if position in wanted:
                seconds = position / index.rate if frame.pts is None else frame.time - start
                image = frame.to_image()
                yield position, seconds, image.rotate(frame.rotation, expand=True) if frame.rotation else image


def _stretches(index: VideoIndex, wanted: set[int]) -> dict[int, int]:
    """The first packet and the last wanted frame of each stretch to decode. Neighbouring groups are joined."""
    stretches: dict[int, int] = {}
    first = None
    for start, end in pairwise([*index.keyframes, index.frames]):
        inside = wanted.intersection(range(start, end))
        first = None if not inside else start if first is None else first
        if first is not None:
            stretches[first] = max(inside)
    return stretches


def _decoded(
    container: InputContainer, stream: VideoStream, stretches: dict[int, int]
) -> Iterator[tuple[int, av.VideoFrame]]:
    position, last = 0, -1
    packets = (packet for packet in container.demux(stream) if packet.size)
    for number, packet in enumerate(packets):
        if number in stretches:
            if position <= last:  # The decoder still holds the end of the stretch before.
                yield from enumerate(stream.decode(None), start=position)
            stream.codec_context.flush_buffers()
            position, last = number, stretches[number]
        if position <= last:
            for frame in stream.decode(packet):
                yield position, frame
                position += 1
    if position <= last:
        yield from enumerate(stream.decode(None), start=position)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    try:
        with av.open(f"file:{path}", "r", container_options=_OPTIONS, metadata_errors="replace") as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise InputError("the file has no video track that can be decoded")
            stream = container.streams.video[0]
            check_pixels(stream.width, stream.height)
            yield container, stream
    except av.FFmpegError as error:
        raise InputError(f"the video is damaged or cut off ({error.strerror})") from None
