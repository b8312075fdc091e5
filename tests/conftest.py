import gc
import os
import signal
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings

from tests import ROOT
from tests.engines import why_no_gpu

# The same examples on every run. HYPOTHESIS_PROFILE=thorough draws many new ones.
settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=1000, derandomize=False)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

# A shell ignores Ctrl-C for a job in the background, and so would the processes that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Or every collection of garbage would walk the thousands of tests, and all that they import."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_terminal_summary(terminalreporter):
    """A line for each reason to skip. pytest's own `-rs` prints over a hundred, one for each place."""
    skipped = terminalreporter.stats.get("skipped", [])
    for reason, count in Counter(report.longrepr[2] for report in skipped).most_common():
        terminalreporter.write_line(f"{count} skipped: {reason.removeprefix('Skipped: ')}")


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPULIFE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        own = tmp_path_factory.getbasetemp()
        patch.setenv("GPULIFE_TEST_BUILDS", str(own.parent if "PYTEST_XDIST_WORKER" in os.environ else own))
        yield


@pytest.fixture(autouse=True)
def skip_without_a_gpu(request):
    if request.node.get_closest_marker("gpu") and (reason := why_no_gpu()):
        pytest.skip(f"needs a GPU: {reason}")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Run each test in a folder of its own, with this checkout on the path of the programs that it starts."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
