"""A real JupyterLab on this machine, with a real kernel, in a real browser."""

import contextlib
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bench.timing.requirements import MissingError, broken

_SECONDS = 90
_QUIET_BROWSER = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync")
_QUIET_SERVER = (
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.news_url=",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--ServerApp.jpserver_extensions=jupyter_lsp=False",
    "--ServerApp.jpserver_extensions=jupyterlab=True",
)


def why_no_notebook() -> str | None:
    is_complete = shutil.which("chromium") and all(map(find_spec, ("jupyterlab", "anywidget", "playwright")))
    return None if is_complete else "needs Chromium and the bench extra"


class Notebook:
    def __init__(self, page: Any) -> None:
        self.page, self.cells = page, page.locator(".jp-Notebook .jp-Cell")
        self.addresses: list[str] = []  # of all that the page has asked for
        page.on("request", lambda request: self.addresses.append(request.url))

    def run(self, code: str) -> Any:
        """Type code into the last cell, run it, wait for it to end, and return its output's element."""
        cell = self.cells.nth(self.cells.count() - 1)
        cell.locator(".cm-content").click()
        self.page.keyboard.insert_text(code)
        self.page.keyboard.press("Shift+Enter")
        cell.locator(".jp-InputPrompt", has_text=re.compile(r"\d")).wait_for()
        return cell.locator(".jp-OutputArea")


@contextlib.contextmanager
def open_notebook(folder: Path, size: tuple[int, int] = (1900, 1400)) -> Iterator[Notebook]:
    """Give an empty notebook whose kernel has no display. All of Jupyter's files go in the folder."""
    if why := why_no_notebook():
        raise MissingError(why)
    from playwright.sync_api import sync_playwright

    kernel = {"name": "python3", "display_name": "Python 3"}
    empty = {"cells": [], "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}
    (folder / "life.ipynb").write_text(json.dumps(empty))
    with _server(folder) as (address, token), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET_BROWSER)
        context = browser.new_context(viewport={"width": size[0], "height": size[1]})
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        context.set_default_timeout(1000 * _SECONDS)
        notebook = Notebook(page := context.new_page())
        page.goto(f"{address}lab/tree/life.ipynb?token={token}")
        page.get_by_text("| Idle").wait_for()
        yield notebook


@contextlib.contextmanager
def _server(folder: Path) -> Iterator[tuple[str, str]]:
    token, own = secrets.token_hex(), folder / ".jupyter"
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    variables = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    variables |= dict.fromkeys(folders, str(own)) | {"JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyterlab", *_QUIET_SERVER]
    with (
        (folder / "server.log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + _SECONDS
            while not (found := re.search(r"http://127\.0\.0\.1:[1-9]\d+/", Path(log.name).read_text())):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise broken("needs a JupyterLab that starts", Path(log.name).read_text())
                time.sleep(0.1)
            yield found[0], token
        finally:
            server.terminate()
