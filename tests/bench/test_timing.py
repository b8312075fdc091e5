"""Each contender is timed fairly, and wrong cells do not get past its check."""

import shutil
from functools import partial
from importlib.util import find_spec

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.peers.arrays import CupyRoll, NumbaStencil, NumpyRoll
from bench.peers.golly import QuickLife
from bench.peers.kernels import ByteKernel, PackedKernel
from bench.peers.packed import PackedC
from bench.suites.trials import Bench
from bench.timing import checks, limits
from bench.timing.case import Case
from bench.timing.contenders import Gpulife, rate_of, warm_up
from bench.timing.requirements import MissingError, first_gpu
from bench.timing.samples import interleave
from gpulife import World
from gpulife.backends.cpu.target import optimise, runnable_here
from gpulife.cells.topology import Grid
from tests import strategies as some
from tests.bench.support import TINY, FakeClock, flip_a_cell
from tests.emulator import needs_emulator
from tests.engines import emulator
from tests.oracle.golly import needs_golly

GPU = pytest.mark.gpu


def needs(present, name):
    return pytest.mark.skipif(not present, reason=f"{name} is not installed")


CONTENDERS = [
    pytest.param(partial(Gpulife, engine="cpu"), id="gpulife"),
    pytest.param(NumpyRoll, id="numpy"),
    pytest.param(NumbaStencil, id="numba", marks=needs(find_spec("numba"), "numba")),
    pytest.param(PackedC, id="C", marks=needs(shutil.which("cc"), "cc")),
    pytest.param(partial(QuickLife, generations=7, unbounded=False), id="golly", marks=needs_golly),
    pytest.param(partial(QuickLife, generations=7, unbounded=True), id="golly-plane", marks=needs_golly),
    pytest.param(lambda case: ByteKernel(case, emulator()), id="bytes-emulated", marks=needs_emulator),
    pytest.param(lambda case: PackedKernel(case, emulator()), id="packed-emulated", marks=needs_emulator),
    pytest.param(lambda case: ByteKernel(case, first_gpu()), id="bytes-gpu", marks=GPU),
    pytest.param(lambda case: PackedKernel(case, first_gpu()), id="packed-gpu", marks=GPU),
    pytest.param(CupyRoll, id="cupy", marks=GPU),
]


@pytest.mark.parametrize("make", CONTENDERS)
@pytest.mark.parametrize(("width", "height"), [(64, 20), (192, 36), (1216, 44)])
def test_every_contender_is_right_and_its_check_can_fail(make, width, height):
    contender = make(Case(Grid(width, height, "torus")))
    contender.run(7)
    contender.run(7)  # this must start from the soup again
    assert "the cpu engine" in contender.check(7)
    with pytest.raises(checks.WrongCellsError):
        contender.check(8)


@pytest.mark.parametrize(("singly", "calls"), [(False, 1), (True, 5)])
def test_a_timing_holds_the_steps_and_not_the_filling(monkeypatch, singly, calls):
    contender, clock = Gpulife(Case(Grid(64, 32, "torus"), singly=singly), "cpu"), FakeClock(monkeypatch)
    clock.charge(World, "randomize", 1000)
    clock.charge(World, "step", 10)
    assert rate_of(contender, 5) == 64 * 32 * 5 / (1 + 10 * calls)


@settings(max_examples=10)
@given(st.integers(600, 700), some.edges, st.integers(0, 40), st.booleans())
def test_numpy_patches_notice_one_wrong_cell(width, edges, generations, in_corner):
    case = Case(Grid(width, 500, edges), rule=some.PARITY)
    world = case.soup_on("cpu")
    world.step(generations)
    assert checks.against_numpy(case, generations, world) == "numpy, in patches"
    x, y = (0, 0) if in_corner else (width // 2, 250)
    flip_a_cell(world, x, y)
    with pytest.raises(checks.WrongCellsError):
        checks.against_numpy(case, generations, world)


def test_a_wrong_cell_far_from_the_patches_is_noticed():
    contender = Gpulife(Case.square(1024), "cpu")
    contender.run(96)
    flip_a_cell(contender.world, 200, 800)
    with pytest.raises(checks.WrongCellsError, match="a generation at a time"):
        contender.check(96)


def test_skipped_generations_do_not_hide_in_settled_ash():
    class Lazy(NumpyRoll):
        unit = most = 2400

        def step(self, generations):
            super().step(generations // 2)

    case, bench = Case(Grid(64, 16, "torus")), Bench(TINY, gpu=None)
    lazy = Lazy(case)
    lazy.run(2400)
    lazy.check(2400)  # the long run alone does not show it
    assert bench.trial("size", [("lazy", partial(Lazy, case))]) == []
    assert [message.split(":")[0] for message in bench.findings.wrong] == ["numpy roll on 64x16 torus"]


def test_a_cold_first_run_does_not_set_the_length():
    contender, delays = NumpyRoll(Case.square(64)), iter([1.0])
    contender.run = lambda generations: next(delays, 0) + generations * 1e-3
    assert 60 <= warm_up(contender, seconds=0.1) <= 100


def test_a_broken_bgolly_is_skipped(monkeypatch, tmp_path):
    (tmp_path / "bgolly").write_text("#!/bin/sh\necho no libraries >&2; exit 127")
    (tmp_path / "bgolly").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingError, match="no libraries"):
        QuickLife(Case.square(64), 8, unbounded=True)


def test_repeats_are_interleaved_and_ratios_are_paired():
    order = []
    speeds = {"a": iter([1, 10, 100]), "b": iter([2, 20, 1000])}

    def probe(name):
        order.append(name)
        return next(speeds[name])

    samples = interleave({name: partial(probe, name) for name in speeds}, rounds=3)
    assert "".join(order) == "abbaab"
    assert samples["b"].over(samples["a"]) == 2
    summary = {"median": 10, "low": 1, "high": 100, "samples": [1, 10, 100], "rounds": [0, 1, 2]}
    assert samples["a"].summary() == summary


@pytest.mark.parametrize(("thin_slow", "rounds"), [(True, [0, 3]), (False, [0, 1, 2, 3, 4])])
def test_a_slow_probe_runs_in_every_third_round(monkeypatch, thin_slow, rounds):
    FakeClock(monkeypatch)
    assert list(interleave({"slow": lambda: 1}, 5, thin_slow=thin_slow)["slow"].by_round) == rounds


def test_the_gate_limit_counts_the_instructions_that_it_runs():
    isa = runnable_here()[0]
    limits.cpu_gates(threads=1, seconds=0)()  # sets LLVM up
    module, machine = optimise(limits.generate_gates(), isa, f"{isa.architecture}-linux-gnu")
    assembly = machine.emit_assembly(module)
    assert sum(map(assembly.count, ("vpternlog", "xor\t", "xorps", "eor\t"))) == limits.CHAINS
