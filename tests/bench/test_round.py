"""The GPU round's runner and its verdicts, with small real processes as steps."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
from dataclasses import replace

import psutil
import pytest

from bench.reports.results import Findings, Target
from bench.round import ROOT, offline, readers, report, runner, steps
from bench.round.__main__ import environment
from bench.round.report import Outcome, Status
from bench.round.runner import Round, Step
from tests.bench.support import real_step
from tests.viewer.expected import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the round is for Linux")


def shell(name, script, seconds=1, **more):
    return Step(name, ["sh", "-c", script], seconds, **more)


def whole_log(status, log):
    return status, log


def run(folder, *chosen, seconds=100):
    records = folder / "records"
    status = Round(list(chosen), records, folder / "out", environment(records)).run(seconds)
    return status, (folder / "out" / report.SUMMARY).read_text()


def archived(path):
    with tarfile.open(path) as archive:
        return {
            each.name.removeprefix("round/"): archive.extractfile(each).read().decode() for each in archive
        }


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_archive_is_refreshed_after_each_step_and_a_failure_stops_nothing(tmp_path, capsys):
    first = shell("first", "echo the cause; exit 1")
    status, summary = run(tmp_path, first, shell("second", f"cp {tmp_path}/out/round.tar.gz {tmp_path}/then"))
    then = archived(tmp_path / "then")
    assert then["first.log"] == "the cause\n"
    assert "first: FAILED" in then["summary.txt"]
    assert (status, "  the cause\nsecond: passed" in summary) == (1, True)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"round.tar.gz", "summary.txt"}
    assert archived(tmp_path / "out" / "round.tar.gz")["summary.txt"] == summary
    assert capsys.readouterr().out.endswith(summary)


@pytest.mark.parametrize("ending", ["KILL", "INT"])
def test_a_round_that_is_killed_leaves_all_that_it_had(tmp_path, ending):
    script = f"""
import os, pathlib, signal
from bench.round import runner
signal.signal(signal.SIGINT, signal.default_int_handler)
runner.REFRESH_SECONDS = 0.01
folder = pathlib.Path({str(tmp_path)!r})
seen = f"tar -xOf {{folder}}/out/round.tar.gz round/slow.log 2>/dev/null | grep -q half"
slow = f"echo half; until {{seen}}; do sleep 0.01; done; kill -{ending} {{os.getpid()}}; sleep 1"
scripts = dict(headline="echo 5e12", slow=slow, last="true")
steps = [runner.Step(name, ["sh", "-c", text], 1, lambda *both: both) for name, text in scripts.items()]
raise SystemExit(runner.Round(steps, folder / "records", folder / "out", os.environ).run(20))
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == (
        1 if ending == "INT" else -9
    )
    lines = (tmp_path / "out" / "summary.txt").read_text().splitlines()
    assert (lines[0], *lines[-2:]) == ("5e12", "slow: DID NOT FINISH", "last: not run")
    assert archived(tmp_path / "out" / "round.tar.gz")["slow.log"] == "half\n"


def test_a_step_that_hangs_is_killed_with_its_children_and_leaves_the_next_its_time(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "GRACE_SECONDS", 0.2)
    hung = shell("hung", "trap '' INT; sleep 60 & echo $!; wait")
    started = time.monotonic()
    status, summary = run(tmp_path, hung, shell("next", "sleep 60 & echo $!; sleep 0.2", 30), seconds=30.7)
    assert time.monotonic() - started < 20
    assert (status, "hung: TIMED OUT" in summary, "next: passed" in summary) == (1, True, True)
    children = [int(path.read_text()) for path in (tmp_path / "records").glob("*.log")]
    assert eventually(lambda: all(map(is_gone, children)), 5)


def test_each_part_fits_in_ten_minutes_with_the_headline_first(tmp_path):
    measurements = steps.measurements(tmp_path, needs_interop=True)
    assert [step.name for step in measurements] == [name for part in steps.PARTS.values() for name in part]
    for part in steps.PARTS.values():
        every = [steps.unpacking(tmp_path, tmp_path), steps.FIND_GPU]
        every += [step for step in measurements if step.name in part]
        assert sum(step.seconds for step in every) <= runner.TOTAL_SECONDS < 10 * 60 - runner.GRACE_SECONDS
    assert measurements[0].name == report.HEADLINE


@pytest.mark.parametrize("line", ["x", "é" * 5000, "a\nb\rc\x0bd" * 9])
def test_the_summary_is_bounded_and_keeps_every_step(line):
    outcomes = {f"step{number}": Outcome(Status.FAILED, 1, [line] * 500) for number in range(12)}
    outcomes["headline"] = Outcome(Status.MISSED, 1, ["49e12 on an H100", "a detail"])
    summary = report.summary(outcomes)
    assert len(summary.splitlines()) < 100
    assert len(summary.encode()) < 12_000
    assert summary.startswith("49e12 on an H100\n")
    assert summary.endswith("  a detail\n")
    assert summary.count(": FAILED") == summary.count("more lines") == 12


def test_a_failed_headline_gives_no_rate(tmp_path):
    _, summary = run(tmp_path, shell("headline", "echo 99e12; exit 1", read=whole_log))
    assert summary.startswith("No headline rate was measured (headline: FAILED).\n")


def test_a_flood_of_output_keeps_its_start_and_end(tmp_path):
    run(tmp_path, shell("flood", "seq 1000000"))
    log = archived(tmp_path / "out" / "round.tar.gz")["flood.log"]
    assert (log[:4], log[-8:], len(log) < 1_100_000) == ("1\n2\n", "1000000\n", True)


def test_a_damaged_result_costs_only_its_own_step(tmp_path):
    broken = shell("broken", "echo {", read=lambda status, log: json.loads(log[0]))
    _, summary = run(tmp_path, broken, shell("next", "true"))
    assert "broken: FAILED" in summary
    assert "next: passed" in summary


def test_a_missing_sanitizer_is_skipped_with_the_reason(tmp_path, monkeypatch):
    (tmp_path / "timeout").symlink_to(shutil.which("timeout"))
    monkeypatch.setenv("PATH", str(tmp_path))
    status, summary = run(tmp_path, real_step("memcheck", tmp_path))
    assert (status, "memcheck: skipped" in summary, "compute-sanitizer" in summary) == (0, True, True)


def frames(route, figure):
    return Findings(targets=[Target(f"cuda, {route}, in view: frames/s", figure, low=60)])


@pytest.mark.parametrize(
    ("findings", "needs_interop", "expected", "words"),
    [
        (frames("OpenGL interop", 61), True, 0, "61 (met, at least 60)"),
        (frames("OpenGL interop", 59), True, 3, "59 (MISSED, at least 60)"),
        (frames("pinned copy", 61), True, 1, "view: FAILED"),
        (frames("pinned copy", 61), False, 0, "pinned copy"),
        (Findings(skipped={"view": "no EGL"}), True, 1, "Skipped view: no EGL"),
        (Findings(skipped={"view": "no EGL"}), False, 0, "view: skipped"),
        (Findings(wrong=["view: other pixels"]), False, 1, "WRONG CELLS: view: other pixels"),
    ],
)
def test_the_viewers_verdict(tmp_path, findings, needs_interop, expected, words):
    (folder := tmp_path / "records" / "view").mkdir(parents=True)
    (folder / "results.json").write_text(json.dumps(findings.as_json() | {"complete": True}))
    step = replace(
        real_step("view", tmp_path, needs_interop), command=["sh", "-c", f"exit {findings.exit_status}"]
    )
    status, summary = run(tmp_path, step)
    assert (status, words in summary, "a target MISSED" in summary) == (expected, True, expected == 3)


@pytest.mark.parametrize(
    ("body", "needs_interop", "expected", "words"),
    [
        ("pass", True, 0, "2 passed, 0 failed, 0 skipped"),
        ("pytest.skip('no EGL')", True, 1, "1 skipped: no EGL"),
        ("pytest.skip('no EGL')", False, 0, "1 skipped: no EGL"),
        ("assert 1 == 2", False, 1, f"FAILED {readers.INTEROP_TESTS}::test_interop: assert 1 == 2"),
    ],
)
def test_the_verdict_on_a_real_pytest(tmp_path, monkeypatch, body, needs_interop, expected, words):
    (path := tmp_path / readers.INTEROP_TESTS).parent.mkdir(parents=True)
    path.write_text(
        f"import pytest\npytestmark = pytest.mark.gpu\ndef test_a(): pass\ndef test_interop(): {body}"
    )
    monkeypatch.setattr(runner, "ROOT", tmp_path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    step = real_step("tests", tmp_path, needs_interop)
    status, summary = run(tmp_path, replace(step, command=[*step.command[:-1], "0", "-p", "xdist"]))
    assert (status, words in summary) == (expected, True), summary


def test_the_script_takes_single_steps_and_stops_without_a_gpu(tmp_path):
    variables = os.environ | {"PYTHON": sys.executable, "WHEELS": "none", "CUDA_VISIBLE_DEVICES": ""}
    command = [ROOT / "bench" / "gpu_round.sh", "logs", "--only", "ncu", "doctor"]
    assert subprocess.run(command, cwd=tmp_path, env=variables).returncode == 1
    summary = (tmp_path / "logs" / "summary.txt").read_text()
    headings = [line.split(" (")[0] for line in summary.splitlines()[1:] if line[0] != " "]
    assert headings == ["unpack: FAILED", "gpu: FAILED", "doctor: not run", "ncu: not run"]
    assert f"no wheels or loaders in {tmp_path / 'none'}" in summary


def test_steps_get_the_defaults_for_open_mpi_unless_the_user_has_set_them(tmp_path, monkeypatch):
    monkeypatch.delenv("OMPI_ALLOW_RUN_AS_ROOT", raising=False)
    monkeypatch.setenv("OMPI_MCA_btl", "theirs")
    step = shell("mpi", "echo $OMPI_ALLOW_RUN_AS_ROOT $OMPI_MCA_btl", read=whole_log)
    assert run(tmp_path, step)[1].endswith("  1 theirs\n")


def test_the_runner_needs_only_the_standard_library():
    subprocess.run([sys.executable, "-S", "-m", "bench.round", "--help"], check=True, capture_output=True)


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs dpkg-deb")
def test_loaders_are_unpacked_where_the_environment_leads(tmp_path):
    package, source, target = (tmp_path / name for name in ("package", "source", "target"))
    for folder in (package / "DEBIAN", libraries := package / "usr/lib/x86_64-linux-gnu", source):
        folder.mkdir(0o755, parents=True)
    (package / "DEBIAN" / "control").write_text("Package: gl\nVersion: 1\nArchitecture: all\n")
    for name in ("libEGL.so.1", "libGL.so.1"):
        (libraries / name).touch()
    subprocess.run(["dpkg-deb", "--build", package, source / "gl.deb"], check=True, capture_output=True)
    offline.unpack(source, target)
    variables = offline.with_unpacked({"LD_LIBRARY_PATH": "/driver"}, source, target)
    ours, theirs = variables["LD_LIBRARY_PATH"].split(":")
    assert theirs == "/driver"
    assert {variables["EGL_LIBRARY"], variables["VISPY_GL_LIB"]} == set(map(str, (target / ours).iterdir()))
