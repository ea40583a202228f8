"""The manual's examples run, its links lead somewhere, and its generated pages are current."""

import re
import runpy
import subprocess
import sys

import httpx
import pytest
from click.testing import CliRunner

from adapter._cli import main
from tests.gitea import LOGIN, running_gitea
from tests.manual import ROOT, blocks, run_examples
from tests.scripted import calls

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
WITH_EXAMPLES = [page for page in PAGES if blocks(page)]


@pytest.fixture(autouse=True)
def as_a_reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("builtins.input", lambda prompt="": "y")


@pytest.mark.parametrize("page", [page for page in WITH_EXAMPLES[1:] if page != TUTORIAL], ids=lambda page: page.name)
def test_the_examples_run(page, sample_url):
    run_examples(page, sample_url)


@pytest.mark.slow
def test_the_tutorial_works_on_gitea(tmp_path, monkeypatch):
    with running_gitea(tmp_path) as origin, httpx.Client(base_url=f"{origin}/api/v1", auth=LOGIN) as api:
        scopes = ["write:issue", "write:repository", "write:user"]
        monkeypatch.setenv(
            "GITEA_TOKEN", api.post("/users/ann/tokens", json={"name": "t", "scopes": scopes}).json()["sha1"]
        )
        run_examples(TUTORIAL, origin, calls(issueListIssues={}), calls(issueEditIssue={"index": 1, "state": "closed"}))
        assert [issue["title"] for issue in api.get("/repos/ann/playground/issues").json()] == ["Add a dark theme"]
        config = tmp_path / "gitea.toml"
        config.write_text(config.read_text().replace("YOUR_NAME", "ann"))
        typed = re.findall(r"^adapter ((?:tools|call) .*)", TUTORIAL.read_text("utf-8"), re.MULTILINE)
        for line in [*typed, "call gitea.toml issueListIssues"]:
            result = CliRunner().invoke(main, line.replace("http://127.0.0.1:3000", origin))
            assert result.exit_code == 0, result.output


@pytest.mark.model
def test_the_readme_s_example_prints_what_it_says(sample_url, capsys):
    run_examples(PAGES[0], sample_url)
    promised = re.findall(r"print\(.*# (.*)", blocks(PAGES[0])[0][0])
    assert promised and capsys.readouterr().out.splitlines()[: len(promised)] == promised


@pytest.mark.parametrize("page", [*PAGES, ROOT / "benchmarks/README.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


@pytest.mark.slow
def test_the_generated_pages_are_up_to_date():
    pages = runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]()
    stale = [name for name, text in pages.items() if (ROOT / "docs" / name).read_text("utf-8") != text]
    assert stale == [], "run python docs/generate.py"


@pytest.mark.slow
def test_the_examples_pass_mypy(tmp_path):
    for page in WITH_EXAMPLES:
        if page.name == "frameworks.md":  # Its calls are mostly other libraries', and three have a class `Agent`.
            continue
        lines = []
        for source, runs in blocks(page):
            if runs:
                lines += source.splitlines()[len(lines) :]
        (tmp_path / f"{page.stem}_page.py").write_text("\n".join(lines), "utf-8")
    # A page is a series of short scripts: they reuse names, await at the top, and leave out annotations.
    relaxed = [
        "--disable-error-code=top-level-await",
        "--disable-error-code=syntax",
        "--allow-redefinition",
        "--check-untyped-defs",
    ]
    command = [sys.executable, "-m", "mypy", "--config-file", "", "--cache-dir", tmp_path / "cache", *relaxed]
    checked = subprocess.run([*command, *tmp_path.glob("*.py")], cwd=ROOT, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
