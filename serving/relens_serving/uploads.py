"""The image in a request."""

from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.types import Message

from relens.errors import InputError, TooLargeError

MAX_BODY_BYTES = 32 << 20

_BINARY = {"type": "string", "format": "binary"}
OPENAPI_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {
                "schema": {"type": "object", "properties": {"image": _BINARY}, "required": ["image"]}
            },
            "image/*": {"schema": _BINARY},
        },
    }
}


def limited(request: Request) -> Request:
    """The request, whose reading stops as soon as its body is past the limit."""
    received = 0

    def check(size: int) -> None:
        if size > MAX_BODY_BYTES:
            raise TooLargeError(f"the request is larger than {MAX_BODY_BYTES >> 20} MiB")

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


async def uploaded_image(request: Request) -> bytes:
    """The body, or its multipart field "image"."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await limited(request).body()
    async with limited(request).form() as form:
        if not isinstance(image := form.get("image"), UploadFile):
            raise InputError('the form has no file in the field "image"')
        return await image.read()
