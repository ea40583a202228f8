import json

import pytest
from click.testing import CliRunner

from adapter._cli import main


@pytest.fixture
def cli():
    return lambda *words, **environment: CliRunner().invoke(main, list(map(str, words)), env=environment)


@pytest.fixture
def described(tmp_path):
    """Writes a description with these paths, and gives its file."""

    def write(paths, version="3.1.0", **more):
        root = {"swagger" if version == "2.0" else "openapi": version, "info": {"title": "API", "version": "1"}}
        file = tmp_path / "openapi.json"
        file.write_text(json.dumps(root | {"paths": paths} | more, indent=1))
        return file

    return write
