"""Move one large file, and print the peak memory of this process in KiB: file_probe.py TASK SERVER FILE."""

import json
import os
import re
import sys
import tempfile
from importlib.metadata import entry_points
from pathlib import Path

import adapter

task, server, path = sys.argv[1:]
FILE = {"type": "string", "format": "binary"}
FORM = {"type": "object", "properties": {"file": FILE}}
DESCRIPTION = {
    "openapi": "3.0.3",
    "servers": [{"url": server}],
    "paths": {
        "/raw": {"put": {"operationId": "raw", "requestBody": {"content": {"application/octet-stream": {}}}}},
        "/form": {
            "post": {"operationId": "form", "requestBody": {"content": {"multipart/form-data": {"schema": FORM}}}}
        },
        f"/bytes/{os.path.getsize(path)}": {"get": {"operationId": "download"}},
    },
}

if task == "download":
    with tempfile.NamedTemporaryFile("w", suffix=".json") as saved:
        json.dump(DESCRIPTION, saved)
        saved.flush()
        entry_points(group="console_scripts")["adapter"].load()(["call", saved.name, task], standalone_mode=False)
else:
    tool = adapter.import_plugin_from_spec(DESCRIPTION).tools[task]
    with open(path, "rb") as file:
        tool(**{tool.parameters[0].name: file})
print(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1], file=sys.stderr)
