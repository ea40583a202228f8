"""A text file, as any editor saves it."""

import json
from os import PathLike
from pathlib import Path

from adapter.errors import PluginImportError

_MAX_BYTES = 32 * 2**20


def read_text(path: str | PathLike[str]) -> str:
    """UTF-8, -16 or -32, with every line ending as `\\n`. Raises `PluginImportError`."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise PluginImportError(str(path), f"it is larger than {_MAX_BYTES // 2**20} MiB")
        return content.decode(json.detect_encoding(content)).replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise PluginImportError(str(path), error.strerror or str(error)) from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise PluginImportError(str(path), "it is not UTF-8 text: save it as UTF-8", line=line) from error
