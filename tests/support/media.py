"""Images and videos for tests."""

import io
from fractions import Fraction

import av

_OPTIONS = {
    "libx264": {"crf": "18", "sc_threshold": "0"},
    "libx265": {"crf": "18", "x265-params": "log-level=error"},
    "libvpx-vp9": {"crf": "18"},
    "mpeg4": {},
}


def encoded(image, kind, **options):
    data = io.BytesIO()
    image.save(data, kind, **options)
    return data.getvalue()


def write_video(path, images, codec="libx264", rotation=0, times=None, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=25, options={"g": "12"} | _OPTIONS[codec])
        stream.codec_context.width, stream.codec_context.height = images[0].size
        if rotation:
            stream.set_display_rotation(rotation)
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = times[number] if times else number, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
