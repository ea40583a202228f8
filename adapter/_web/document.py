"""The page as one HTML document, and the content security policy that goes with it.

Every request needs the token, and a browser sends none for an `import`. So the script's modules are put into the
document, each after those that it imports. They then share one scope, and no two may declare the same name.
"""

import base64
import hashlib
import re
from graphlib import TopologicalSorter
from importlib.resources import files
from typing import NamedTuple

_SUFFIXES = (".html", ".css", ".js")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


class Document(NamedTuple):
    page: str
    refusal: str
    """What a browser is shown without the right token."""
    policy: str
    """Allows the page's own style and script, and nothing else."""


def read_document() -> Document:
    folder = files(__package__) / "static"
    texts = {file.name: file.read_text("utf-8") for file in folder.iterdir() if file.name.endswith(_SUFFIXES)}
    style = texts["page.css"]
    imports = {name: _IMPORT.findall(text) for name, text in sorted(texts.items()) if name.endswith(".js")}
    modules = (texts[name] for name in TopologicalSorter(imports).static_order())
    script = "\n".join(_EXPORT.sub("", _IMPORT.sub("", module)) for module in modules)
    policy = (
        f"default-src 'none'; script-src '{_hash(script)}'; style-src '{_hash(style)}'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    page, refusal = (texts[name].replace("</style>", f"{style}</style>") for name in ("page.html", "refusal.html"))
    return Document(page.replace("</script>", f"{script}</script>"), refusal, policy)


def _hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
