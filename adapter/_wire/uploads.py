"""A file to send, and the media type and name under which it goes."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import IO, NamedTuple, cast

from adapter._net.content import Content, StreamedBody
from adapter._spec.model import OCTET_STREAM, essence

_SIGNATURE_LENGTH = 8192


class Upload(NamedTuple):
    """A file to send. Pass one for a binary argument to choose its name and media type."""

    content: Content | IO[bytes]
    """Bytes, or a file opened with `"rb"`."""
    filename: str | None = None
    """Its name in a multipart body. By default, the field's name with the extension that suits the content."""
    media_type: str | None = None
    """Its `Content-Type`. By default, the type that it is among those that the description lists."""

    def __repr__(self) -> str:
        size = f"{len(self.content):,} bytes" if isinstance(self.content, bytes | StreamedBody) else "a file"
        return f"<{size} named {self.filename!r}>" if self.filename else f"<{size}>"


def content_to_send(upload: Upload) -> Content:
    """Checking a call's arguments has turned any open file into content."""
    return cast(Content, upload.content)


def base_name(path: str) -> str | None:
    """The last part of a name that a model gave, so that it cannot steer where the server puts the file."""
    name = re.split(r"[/\\]", path)[-1]
    return name if name.strip(".") else None


def media_type_of(content: Content) -> str | None:
    """The media type that a file's first bytes show, if they show one."""
    import filetype

    start = content if isinstance(content, bytes) else next(iter(content), b"")
    media_type: str | None = filetype.guess_mime(start[:_SIGNATURE_LENGTH])
    return media_type


def listed_type(upload: Upload, listed: Sequence[str]) -> str | None:
    """Which of the listed types, or ranges such as `image/*`, a file is by its name or else by its content."""
    specific = [name for name in listed if essence(name) not in ("*/*", OCTET_STREAM)]
    if not specific:
        return None
    for actual in filter(None, (type_by_name(upload), media_type_of(content_to_send(upload)))):
        for name in specific:
            if fnmatchcase(_usual_spelling(actual), _usual_spelling(name)):
                return actual if "*" in name else name
    return None


def type_by_name(upload: Upload) -> str | None:
    """The media type that the extension of its name stands for."""
    if not upload.filename:
        return None
    import mimetypes

    media_type, compression = mimetypes.guess_type(upload.filename)
    return None if compression else media_type


def filename_for(upload: Upload, field_name: str, media_type: str) -> str:
    """Many servers judge a file by its extension, so one that has no name is given one that fits."""
    if upload.filename:
        return upload.filename
    import mimetypes

    import filetype

    if essence(media_type) == OCTET_STREAM:
        media_type = media_type_of(content_to_send(upload)) or ""
    if known := filetype.get_type(mime=essence(media_type)):
        return f"{field_name}.{known.extension}"
    return field_name + (mimetypes.guess_extension(essence(media_type)) or "")


def _usual_spelling(media_type: str) -> str:
    return essence(media_type).replace("/x-", "/").replace("/jpg", "/jpeg")
