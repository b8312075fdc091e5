"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from tests.command import invoke

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    for snippet in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(snippet, {})
    for arguments in re.findall(r"^gpulife ((?:run|soups) [^#\n]*)", text, re.MULTILINE):
        assert invoke(arguments.replace("64k", "1k")).exit_code == 0, arguments
    for arguments in re.findall(r"^gpulife (view[^#\n]*)", text, re.MULTILINE):
        without_a_window = "" if "--record" in arguments else "--terminal -g 2"
        assert invoke(f"{arguments.replace('64k', '1k')} {without_a_window}").exit_code == 0, arguments
    for target in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / target).exists(), target
