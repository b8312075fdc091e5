import gc
import multiprocessing
import re
import signal
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import llvmlite.binding as llvm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite.binding.ffi import ObjectRef

from gpulife.api.world import universe_of
from gpulife.backends.cpu import planner
from gpulife.backends.cpu.awake_tiles import AwakeTilesTask
from gpulife.backends.cpu.batches import generate_batch_worker
from gpulife.backends.cpu.board_kernel import Form, generate_boards
from gpulife.backends.cpu.byte_tiles import ByteTask
from gpulife.backends.cpu.columns import Width
from gpulife.backends.cpu.fill import generate_fill
from gpulife.backends.cpu.gates import from_two_input_operations
from gpulife.backends.cpu.hashlife.stepping import generate_stepping
from gpulife.backends.cpu.planner import (
    MAX_DEPTH,
    best_depth,
    plan_pass,
    plan_rows,
    shortest_small_step,
    threads_worth_waking,
)
from gpulife.backends.cpu.render import generate_counter, generate_shader
from gpulife.backends.cpu.small_grid import buffer_bytes
from gpulife.backends.cpu.small_steps import generate_small_steps
from gpulife.backends.cpu.stats import CountingRowTask, generate_stats
from gpulife.backends.cpu.target import INSTRUCTION_SETS, best_here, compile_here, optimise, runnable_here
from gpulife.backends.cpu.tile_store import generate_plane_worker
from gpulife.backends.cpu.tiles import TileTask
from gpulife.backends.cpu.worker import generate_worker
from gpulife.cells.topology import Boundary, Edge, Grid
from gpulife.rules.rule import LIFE, HistoryRule, Wireworld
from tests import strategies as some
from tests.engines import BEST_CPU, CPUS, MOSTLY_SLOW_CPUS, SMALL_CPUS, assert_same, soup_pair, world_on

TELLTALES = {"AVX-512": r"vpternlog.*zmm", "AVX2": r"v\w*xor.*ymm", "SSE2": r"xor.*xmm", "NEON": r"eor.*16b"}


@pytest.mark.parametrize("isa", INSTRUCTION_SETS, ids=lambda isa: isa.name)
@pytest.mark.parametrize(
    "system",
    [
        "unknown-linux-gnu",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("apple-darwin", "pc-windows-msvc")),
    ],
)
@pytest.mark.slow
def test_every_instruction_set_compiles_to_its_own_vectors(isa, system):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()
    if isa.has_ternary_logic and runnable_here()[0].architecture != isa.architecture:
        pytest.skip("llvmlite parses inline assembly for the host alone")
    workers = [
        generate_worker(isa, LIFE.by_parity, Boundary(edge, edge), kind)
        for edge in (Edge.PERIODIC, Edge.DEAD)
        for kind in (TileTask, CountingRowTask)
    ]
    tree = HistoryRule(LIFE).tree.shape
    without_gates = [
        generate_counter(isa, 1),
        generate_worker(isa, tree, Boundary(Edge.DEAD, Edge.DEAD), ByteTask, 4),
        generate_stepping(isa, tree),
    ]
    for function in (
        *workers,
        generate_plane_worker(isa, LIFE.by_parity),
        generate_worker(isa, LIFE.by_parity, Boundary(Edge.DEAD, Edge.DEAD), AwakeTilesTask),
        generate_small_steps(isa, LIFE.by_parity, Boundary(Edge.DEAD, Edge.DEAD), Width.RAGGED),
        generate_boards(isa, None, Boundary(Edge.DEAD, Edge.DEAD), Form(Width.RAGGED, 4, 16, True, True)),
        generate_stepping(isa, LIFE),
        generate_worker(isa, (Wireworld(),), Boundary(Edge.DEAD, Edge.DEAD), TileTask, 3),
        generate_stepping(isa, Wireworld()),
        generate_fill(isa),
        generate_stats(isa),
        generate_batch_worker(isa, LIFE.by_parity, Grid(100, 70, "dead")),
        generate_shader(isa, 6),
        *without_gates,
    ):
        module, machine = optimise(function, isa, f"{isa.architecture}-{system}")
        assembly = machine.emit_assembly(module)
        assert function in without_gates or re.search(TELLTALES[isa.name.split()[0]], assembly)
        assert isa.has_ternary_logic or "zmm" not in assembly
        assert isa.name != "SSE2" or "ymm" not in assembly


def test_two_input_operations_make_every_gate():
    assert [from_two_input_operations(table, 0xF0, 0xCC, 0xAA) & 0xFF for table in range(256)] == [
        *range(256)
    ]


@pytest.mark.parametrize("engine", CPUS)
@settings(max_examples=settings().max_examples // 3)
@given(some.widths, st.integers(1, 700), some.edges, st.sampled_from([1, 2, 3, 7, 64]), st.integers(1, 70))
def test_any_number_of_threads_gives_the_same_cells(engine, width, height, edges, threads, generations):
    world, oracle = soup_pair(
        engine, width=width, height=height, edges=edges, rule=some.PARITY, threads=threads
    )
    with patch("gpulife.backends.cpu.planner._COST_OF_WAKING_A_THREAD", 1):
        world.step(generations)
    oracle.step(generations)
    assert_same(world, oracle)


@pytest.mark.parametrize("engine", CPUS)
@settings(max_examples=settings().max_examples // 2)
@given(
    some.widths, st.integers(1, 300), some.edges, st.integers(1, MAX_DEPTH) | st.sampled_from([1, MAX_DEPTH])
)
def test_passes_of_every_depth(engine, width, height, edges, depth):
    with patch("gpulife.backends.cpu.passes.best_depth", lambda *_: depth):
        world, oracle = soup_pair(engine, width=width, height=height, edges=edges, rule=some.PARITY)
    for each in (world, oracle):
        each.step(2 * depth)
    assert_same(world, oracle)


@pytest.mark.parametrize("engine", SMALL_CPUS)
@settings(max_examples=settings().max_examples // 2)
@given(st.integers(1, 200) | st.sampled_from([64, 128]), st.integers(1, 70), some.edges, st.integers(0, 9))
def test_the_small_grid_s_kernel(engine, width, height, edges, generations):
    world, oracle = soup_pair(engine, width=width, height=height, edges=edges, rule=some.PARITY)
    for each in (world, oracle):
        each.step(generations)
        each.step(3)
    assert_same(world, oracle)


@pytest.mark.parametrize("rule", ["B3/S23", "B03/S23"])
def test_a_grid_goes_from_kernel_to_kernel_with_the_length_of_the_step(rule):
    world, oracle = soup_pair("cpu", width=700, height=900, rule=rule, threads=1)
    grid = universe_of(world).topology
    assert 2 < shortest_small_step(grid, 1, buffer_bytes(grid) // 64) < 41
    for generations in (1, 41, 41, 2, 41, 1):
        world.step(generations)
        oracle.step(generations)
        assert_same(world, oracle)


@pytest.mark.parametrize("engine", MOSTLY_SLOW_CPUS)
@settings(max_examples=settings().max_examples // 2)
@given(
    some.widths,
    st.integers(1, 700),
    some.edges,
    st.sampled_from([1, 3, 64]),
    st.integers(1, 70),
    st.sampled_from([0.4, 0.0002]),
)
def test_the_last_pass_counts_each_cell_once(engine, width, height, edges, threads, generations, density):
    with patch("gpulife.backends.cpu.engine._MOST_TASKS_IN_CACHE", 0):
        worlds = soup_pair(
            engine, density, width=width, height=height, edges=edges, rule=some.PARITY, threads=threads
        )
    with patch("gpulife.backends.cpu.planner._COST_OF_WAKING_A_THREAD", 1):
        for length in (generations, 1):
            ours, theirs = (universe_of(each).step_with_stats(length)[:4] for each in worlds)
            assert ours == theirs
    assert_same(*worlds)


@pytest.mark.parametrize("edges", ["torus", "dead"])
@pytest.mark.parametrize(("width", "height"), [(3, 20_001), (300_001, 3), (262_144, 10), (4099, 2500)])
def test_long_bands_and_long_rows(width, height, edges):
    world, oracle = soup_pair(BEST_CPU, width=width, height=height, edges=edges, rule=some.PARITY)
    for each in (world, oracle):
        each.step(17)
    for generations in (1, 2):
        ours, theirs = (universe_of(each).step_with_stats(generations)[:4] for each in (world, oracle))
        assert ours == theirs
    assert_same(world, oracle)


@pytest.mark.parametrize("missing", range(5))
def test_the_box_is_taken_from_the_rim_only_if_all_four_sides_are_reached(missing):
    worlds = [world_on(engine, width=200, height=200) for engine in ("cpu", "numpy")]
    for world in worlds:
        for side, (x, y) in enumerate([(0, 90), (199, 190), (9, 2), (9, 197), (50, 50)]):
            world.place([[side != missing]], x=x, y=y)
    assert_same(*worlds)


@pytest.mark.parametrize("engine", MOSTLY_SLOW_CPUS)
@pytest.mark.parametrize("edges", ["torus", "dead"])
@pytest.mark.parametrize(("width", "height"), [(8193, 19), (8704, 131), (140_000, 6)])
def test_single_generations_that_are_streamed_past_the_cache(engine, width, height, edges):
    plan_rows.cache_clear()
    with (
        patch.object(planner, "_LARGEST_CACHED_BUFFER", 0),
        patch("gpulife.backends.cpu.engine._MOST_TASKS_IN_CACHE", 0),
    ):
        worlds = soup_pair(engine, width=width, height=height, edges=edges, threads=3)
        assert plan_pass(universe_of(worlds[0]).topology, 1, 1).streams
        for world in worlds:
            world.step(1)
        ours, theirs = (universe_of(world).step_with_stats(1)[:4] for world in worlds)
    assert ours == theirs
    assert_same(*worlds)


def test_large_grids_feed_64_threads_and_small_ones_wake_none():
    for side in (8192, 65536):
        alone, shared = (plan_pass(Grid(side, side, "torus"), 16, threads) for threads in (1, 64))
        turns = -(-shared.tile_tasks // shared.threads)
        assert alone.cost / (turns * shared.cost / shared.tile_tasks) > 0.85 * 64
    assert threads_worth_waking(plan_pass(Grid(64, 64, "torus"), 1, threads=1), passes=1, threads=64) == 1
    for side, share in ((4096, 0.4), (16384, 0.85), (65536, 0.95)):
        grid = Grid(side, side, "torus")
        alone, shared = (plan_pass(grid, best_depth(grid, threads), threads) for threads in (1, 64))
        assert shared.threads > 60
        assert alone.duration / alone.depth > share * 64 * shared.duration / shared.depth
    small = plan_pass(Grid(1024, 1024, "torus"), 24, threads=1)
    assert [threads_worth_waking(small, passes, 48) for passes in (1, 10, 1000)] == [1, 4, 48]


def population_after_a_while(seed):
    world = world_on("cpu", width=2000, height=2000, threads=2)
    world.randomize(seed=seed)
    world.step(200)
    return world.population


def test_worlds_step_side_by_side_in_threads():
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(population_after_a_while, range(4)))
    assert together == [population_after_a_while(seed) for seed in range(4)]


def test_ctrl_c_while_a_thread_starts_does_not_hang_the_exit():
    script = """
import threading, gpulife
world = gpulife.World(width=4096, height=4096, engine="cpu", threads=2)
start = threading.Thread.start
def interrupted_start(thread):
    start(thread)
    raise KeyboardInterrupt
threading.Thread.start = interrupted_start
try:
    world.step(1000)
except KeyboardInterrupt:
    print("stopped at", world.generation)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (0, "stopped at 0\n")


def test_idle_threads_keep_no_grid_alive():
    world = world_on("cpu", width=2000, height=2000, threads=2)
    world.step(1600)
    engine = weakref.ref(universe_of(world).engine)
    del world
    for _ in range(1000):  # a helper may still be on its way out
        time.sleep(0.01 if engine() else 0)
    assert engine() is None


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_step():
    expected = population_after_a_while(1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(population_after_a_while, [1]).get(timeout=60) == expected


def test_a_ctrl_c_inside_any_of_llvmlite_s_finalisers_is_not_lost():
    original, moments = ObjectRef.__del__, []

    def finalise(self):
        moments.append(None)
        if len(moments) == fatal:
            signal.raise_signal(signal.SIGINT)
        original(self)

    def compile_and_drop():
        moments.clear()
        compile_here(generate_fill(best_here()), best_here())
        gc.collect()

    fatal = None
    compile_and_drop()
    with patch.object(ObjectRef, "__del__", finalise):
        compile_and_drop()
        count = len(moments)
        assert count > 3
        for fatal in range(1, count + 1):  # noqa: B007
            with pytest.raises(KeyboardInterrupt):
                compile_and_drop()


@pytest.mark.skipif(sys.platform != "linux", reason="uses prctl")
@pytest.mark.slow
def test_a_process_that_may_not_run_generated_code_falls_back_to_numpy():
    script = """
import ctypes, sys, gpulife
PR_SET_MDWE = 65  # as systemd's MemoryDenyWriteExecute does
if ctypes.CDLL(None).prctl(PR_SET_MDWE, 1, 0, 0, 0):
    sys.exit(77)
world = gpulife.load("blinker", width=9, height=9)
print(gpulife.until_stable(world, census=True).census, world.engine)
gpulife.World(engine="cpu")
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=100)
    if result.returncode == 77:
        pytest.skip("needs Linux 6.3")
    assert (result.returncode, result.stdout) == (1, "{'xp2_7': 1} numpy\n")
    assert "does not let this process run generated code" in result.stderr.splitlines()[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the resident memory")
@pytest.mark.slow
def test_compiled_code_keeps_little_memory():
    script = """
import gc, gpulife, psutil
sizes = []
for number in range(20):
    gpulife.World(width=256, height=256, rule=f"B3{6 + number // 9}/S{number % 9}").step(64)
    gc.collect()
    sizes.append(psutil.Process().memory_info().rss)
print((sizes[-1] - sizes[7]) // 12)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=100)
    assert int(result.stdout) < 400 << 10
