"""Text to and from bytes, in the charset that a media type names."""

import codecs
import re
from contextlib import suppress

_CHARSET = re.compile(r"charset=\"?([\w.:-]+)", re.IGNORECASE)
_OWN_CHARSET = re.compile(rb"""<(?:\?xml[^>]*\bencoding|meta[^>]*\bcharset)=["']?([\w.:-]+)""", re.IGNORECASE)
# Python has codecs that are no charsets, some of which take quadratic time.
_NO_CHARSETS = frozenset({"punycode", "idna", "unicode-escape", "raw-unicode-escape", "undefined"})


def label_of(media_type: str) -> str | None:
    """The `charset` parameter, as it is written."""
    found = _CHARSET.search(media_type)
    return found[1] if found else None


def decode_text(content: bytes, media_type: str) -> str:
    """Text as a browser reads it: by its byte order mark, its charset, or else as UTF-8. A bad byte becomes U+FFFD."""
    import webencodings

    label = label_of(media_type) or _own_label(content) or "utf-8"
    encoding = webencodings.lookup(label)
    if encoding is None:  # Such as IBM850, which no browser knows.
        with suppress(LookupError, UnicodeError):
            return content.decode(_codec_for(label), "replace").removeprefix("\ufeff")
        encoding = webencodings.UTF8
    if encoding.name == "gbk":  # The Encoding Standard reads it with the decoder of its superset.
        encoding = webencodings.lookup("gb18030")
    text: str = webencodings.decode(content, encoding, errors="replace")[0]
    return text


def _own_label(content: bytes) -> str | None:
    """The charset that an XML declaration or an HTML `meta` names. If that can be read as ASCII, it is no UTF-16."""
    found = _OWN_CHARSET.search(content[:1024]) if content[:1024].lstrip().startswith(b"<") else None
    if found is None or found[1].lower().startswith(b"utf"):
        return None
    return found[1].decode()


def encode_text(text: str, media_type: str) -> tuple[str, bytes]:
    """The `Content-Type` and the content. Raises `ValueError` where the charset lacks one of the characters."""
    label = label_of(media_type)
    if label is None:
        if media_type.startswith("text/") and not text.isascii():
            media_type += "; charset=utf-8"
        return media_type, text.encode()
    try:
        return media_type, text.encode(_codec_for(label))
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"the body cannot be written in {label}") from error


def _codec_for(label: str) -> str:
    """A server reads a label strictly, so Python's own codec comes before a browser's wider one."""
    try:
        name = codecs.lookup(label).name
    except LookupError:
        import webencodings

        name = (webencodings.lookup(label) or webencodings.UTF8).codec_info.name
    return "utf-8" if name in _NO_CHARSETS else name
