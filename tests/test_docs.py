"""The code in the README and the docs runs, top to bottom, and their links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture
def tutorial_files(tmp_path, monkeypatch):
    """Other pages use the files that the tutorial's first block writes."""
    monkeypatch.chdir(tmp_path)
    exec(blocks(ROOT / "docs/tutorial.md")[0][1], {})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_the_code_runs(page, tutorial_files):
    names = {"__name__": "docs"}
    for language, code in blocks(page):
        # An example's address belongs to someone else, so none may stand in code that runs.
        elsewhere = r"://|--cluster|Client\(\s*[\"']|\b(?!127\.)\d+\.\d+\.\d+\.\d+"
        assert not re.search(elsewhere, code)
        if language == "python":
            if "import onnxruntime" in code:
                pytest.importorskip("onnxruntime")
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.splitlines():
            if line.startswith("neurotab "):
                command = [sys.executable, "-m", *shlex.split(line, comments=True)]
                result = subprocess.run(command, capture_output=True, text=True, check=False)
                assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
