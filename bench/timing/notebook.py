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
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bench.timing.requirements import MissingError, broken

_SECONDS = 90
_QUIET_BROWSER = (
    *("--headless", "--disable-gpu", "--no-first-run", "--disable-quic", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)
_QUIET_SERVER = (
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--ServerApp.jpserver_extensions=jupyter_lsp=False",
    "--ServerApp.jpserver_extensions=jupyterlab=True",
)


def why_no_notebook() -> str | None:
    programs, packages = ("chromium", "chromedriver"), ("jupyterlab", "anywidget", "selenium")
    is_complete = all(map(shutil.which, programs)) and all(map(find_spec, packages))
    return None if is_complete else "needs Chromium, ChromeDriver and the bench extra"


class Notebook:
    def __init__(self, browser: Any) -> None:
        self.browser = browser

    def wait_for(self, condition: Callable[[], Any]) -> Any:
        from selenium.common import StaleElementReferenceException
        from selenium.webdriver.support.wait import WebDriverWait

        waiting = WebDriverWait(self.browser, _SECONDS, 0.05, [StaleElementReferenceException])
        return waiting.until(lambda _: condition())

    def find(self, selector: str, within: Any = None) -> Any:
        """Wait for such an element. Return the last, if there are several."""
        return self.wait_for(lambda: (within or self.browser).find_elements("css selector", selector))[-1]

    def run(self, code: str) -> Any:
        """Type code into the last cell, run it, wait for it to end, and return its output's element."""
        from selenium.webdriver import Keys

        editor = self.find(".cm-content", cell := self.find(".jp-Notebook .jp-Cell"))
        editor.click()
        self.browser.execute_cdp_cmd("Input.insertText", {"text": code})
        editor.send_keys(Keys.SHIFT, Keys.ENTER)
        self.wait_for(lambda: re.search(r"\d", self.find(".jp-InputPrompt", cell).text))
        return self.find(".jp-Cell-outputArea", cell)


@contextlib.contextmanager
def open_notebook(folder: Path, size: tuple[int, int] = (1750, 1300)) -> Iterator[Notebook]:
    """Give an empty notebook whose kernel has no display. All of Jupyter's files go in the folder."""
    if why := why_no_notebook():
        raise MissingError(why)
    from selenium import webdriver

    kernel = {"name": "python3", "display_name": "Python 3"}
    empty = {"cells": [], "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}
    (folder / "life.ipynb").write_text(json.dumps(empty))
    options, is_root = webdriver.ChromeOptions(), hasattr(os, "geteuid") and os.geteuid() == 0
    options.binary_location = str(shutil.which("chromium"))
    for argument in (*_QUIET_BROWSER, "--window-size={},{}".format(*size), *["--no-sandbox"] * is_root):
        options.add_argument(argument)
    driver = webdriver.ChromeService(shutil.which("chromedriver"))
    with _server(folder) as (address, token), webdriver.Chrome(options, driver) as browser:
        notebook = Notebook(browser)
        browser.get(f"{address}lab/tree/life.ipynb?token={token}")
        notebook.wait_for(lambda: "| Idle" in notebook.find("body").text)
        yield notebook


@contextlib.contextmanager
def _server(folder: Path) -> Iterator[tuple[str, str]]:
    token, own = secrets.token_hex(), folder / ".jupyter"
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    variables = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    variables |= dict.fromkeys(folders, str(own)) | {"JUPYTER_TOKEN": token}
    (settings := own / "lab/user-settings/@jupyterlab/apputils-extension").mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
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
