"""Where an embedding model's files are: in a folder, or on Hugging Face and in its cache."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

DEFAULT_MODEL = "ibm-granite/granite-embedding-107m-multilingual"
DEFAULT_REVISION = "d6cffd338414d6a1c1f5decfad5fec62eebc90d5"
"""The planner's weights were fitted on the vectors of this revision."""


class ModelFiles:
    """The files of `source`: a folder, or a model's name on Hugging Face, which may end in `@revision`."""

    def __init__(self, source: str | os.PathLike[str]) -> None:
        path = Path(os.path.expanduser(source))
        is_folder = not isinstance(source, str) or source.startswith(("/", ".", "~")) or os.path.isdir(path)
        self.folder = path.absolute() if is_folder else None
        self.name = str(self.folder or source)
        self._repository, _, revision = self.name.partition("@")
        self._revision = DEFAULT_REVISION if self.name == DEFAULT_MODEL else revision or None

    def settings(self, name: str) -> dict[str, Any]:
        """The content of a JSON file, or nothing if the model has no such file."""
        path = self._find(name)
        return dict(json.loads(path.read_bytes())) if path else {}

    def required(self, *names: str) -> Path:
        """The first of these files that the model has. Raises `FileNotFoundError`."""
        for name in names:
            if path := self._find(name):
                return path
        raise FileNotFoundError(f"it has no {' or '.join(names)}")

    def _find(self, name: str) -> Path | None:
        if self.folder:
            return self.folder / name if (self.folder / name).is_file() else None
        return self._in_snapshot(name) or self._from_hub(name)

    def _in_snapshot(self, name: str) -> Path | None:
        """A pinned file has a fixed place in the cache. Looking there saves importing the hub's client."""
        from huggingface_hub.constants import HF_HUB_CACHE

        if self._revision is None:
            return None
        path = Path(HF_HUB_CACHE, "models--" + self._repository.replace("/", "--"), "snapshots", self._revision, name)
        return path if path.is_file() else None

    def _from_hub(self, name: str) -> Path | None:
        from huggingface_hub import hf_hub_download, list_repo_files, try_to_load_from_cache
        from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

        # The cache also knows which files the model lacks, so only the first use waits on the network.
        cached = try_to_load_from_cache(self._repository, name, revision=self._revision)
        if cached is not None:
            return Path(cached) if isinstance(cached, str) else None
        try:
            return Path(hf_hub_download(self._repository, name, revision=self._revision))
        except RemoteEntryNotFoundError:
            return None
        except LocalEntryNotFoundError:
            # Some mirrors refuse a file that is not there, where the hub says that it is not found.
            if name == "config.json" or name in list_repo_files(self._repository, revision=self._revision):
                raise
            return None
