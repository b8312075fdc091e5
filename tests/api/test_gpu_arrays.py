"""Arrays on a GPU stay there: on the emulator's memory, and with the real libraries where there is a GPU."""

import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest

import gpulife
from gpulife import World
from gpulife.backends.cuda.backend import CudaBackend
from gpulife.backends.cuda.cupy_device import import_cupy
from gpulife.backends.selection import BACKENDS
from gpulife.cells.bitmap import MODES
from tests.backends.cuda.test_boards import LARGE, slow, soups
from tests.emulator import Emulator, needs_emulator
from tests.emulator.arrays import GpuArray, OwnArray, StandardArray, on_gpu
from tests.engines import assert_same, emulator, gpu_is, soup_pair, world_on

STACK = 6, 32, 32


@pytest.fixture
def gpu(monkeypatch):
    if needs_emulator.args[0]:
        pytest.skip(needs_emulator.kwargs["reason"])
    monkeypatch.setattr(emulator(), "current_stream", 7)
    with gpu_is(emulator()):
        yield emulator()


def forget(gpu):
    for record in (gpu.calls, gpu.streams, gpu.transfers, gpu.kept):
        record.clear()


def expected(cells, generations=1, **arguments):
    return gpulife.step(np.ascontiguousarray(cells), generations, engine="numpy", **arguments)


@pytest.mark.parametrize("kind", [OwnArray, StandardArray, GpuArray])
@pytest.mark.parametrize(("shape", "rule"), [(STACK, "B3/S23"), (STACK, ["B2/S"] * 6), (LARGE, "B3/S23")])
def test_the_work_is_on_the_caller_s_stream_and_nothing_waits(gpu, kind, shape, rule):
    boards = on_gpu(gpu, cells := soups(shape), kind)
    gpulife.step(boards, rule=rule)  # the self-check
    forget(gpu)
    after = gpulife.step(boards, 2, rule=rule)
    np.testing.assert_array_equal(after.cells, expected(cells, 2, rule=rule))
    assert (set(gpu.streams), boards.streams, gpu.transfers) == ({7}, [7, 7], [])
    assert not {"synchronize", "allocate"} & set(gpu.calls)
    is_standard = kind is StandardArray
    assert type(after) is (kind if is_standard else OwnArray)
    assert after.streams == [7, *[StandardArray.STREAM] * is_standard]


def test_another_library_s_memory_is_kept_until_the_work_is_done(gpu):
    boards = on_gpu(gpu, soups(STACK), StandardArray)
    after = gpulife.step(boards)
    memories = [weakref.ref(array.cells) for array in (boards, after)]
    del boards, after
    assert all(memory() is not None for memory in memories)
    gpu.synchronize()
    assert all(memory() is None for memory in memories)


def test_an_out_whose_stream_is_unknown_is_waited_for(gpu):
    for kind, waits in ((OwnArray, 0), (GpuArray, 1)):
        out = on_gpu(gpu, soups(STACK), kind)
        forget(gpu)
        assert gpulife.step(on_gpu(gpu, soups(STACK)), out=out) is out
        assert (gpu.calls.count("synchronize"), out.streams) == (waits, [7])


@pytest.mark.parametrize(("handle", "stream"), [(0, 1), (1234, 1234)])
def test_a_tensor_is_stepped_on_pytorch_s_stream_into_pytorch_s_memory(gpu, handle, stream):
    class Tensor(GpuArray):
        def new_empty(self, shape):
            if len(shape) > len(STACK):
                raise RuntimeError
            return Tensor(np.empty(shape, self.cells.dtype))

    current = SimpleNamespace(cuda_stream=handle)
    cuda = SimpleNamespace(current_stream=lambda device: current, OutOfMemoryError=RuntimeError)
    boards = on_gpu(gpu, cells := soups(STACK), Tensor)
    forget(gpu)
    with patch.dict(sys.modules, torch=SimpleNamespace(Tensor=Tensor, cuda=cuda)):
        after = gpulife.step(boards)
        with pytest.raises(MemoryError, match="The result"):
            gpulife.step(boards, history=True)
    np.testing.assert_array_equal(after.cells, expected(cells))
    assert (type(after), set(gpu.streams), after.streams, gpu.kept) == (Tensor, {stream}, [stream], [])


@pytest.mark.parametrize(
    ("dtype", "dead", "alive"),
    [
        ("uint8", [0], range(1, 256)),
        slow("float32", [0, -0.0], [1, -1, 1e-45, np.nan]),
        slow("int64", [0], [1, 1 << 40, -(1 << 63)]),
        slow("bfloat16", [0, 0x8000], [1, 0x3F80, 0xBF80]),
    ],
)
def test_any_nonzero_value_is_alive(gpu, dtype, dead, alive):
    cells, random, is_bfloat = soups(STACK), np.random.default_rng(1), dtype == "bfloat16"
    stored = "uint16" if is_bfloat else dtype
    values = np.where(cells, *(random.choice(np.array(each, stored), STACK) for each in (alive, dead)))
    after = gpulife.step(on_gpu(gpu, values, dtype=dtype))
    assert after.dtype == dtype
    assert after.cells.tobytes() == (expected(cells) * np.array(0x3F80 if is_bfloat else 1, stored)).tobytes()


@pytest.mark.parametrize(
    ("shape", "index"),
    [
        ((6, 40, 64), np.s_[::-2, 35:3:-1, 16:48]),
        ((6, 32, 64), np.s_[..., ::-2]),
        ((3, 4, 32, 32), np.s_[::2, 1:]),
        slow((6, 32, 64), np.s_[..., 4:36]),
        slow((2, 3, 33, 4140), np.s_[:, :2, ::-1, 3:4133]),
    ],
    ids=str,
)
def test_strided_arrays_in_place_and_as_a_history(gpu, shape, index):
    whole, film = on_gpu(gpu, cells := soups(shape)), on_gpu(gpu, frames := soups((3, *shape)))
    inside = (slice(None), *index)
    gpulife.step(whole[index], 2, history=True, out=film[inside])
    gpulife.step(whole[index], 2, out=whole[index])
    frames[inside] = expected(cells[index], 2, history=True)
    cells[index] = frames[inside][-1]
    np.testing.assert_array_equal(film.cells, frames)
    np.testing.assert_array_equal(whole.cells, cells)


@pytest.mark.slow
def test_runs_of_rules_on_one_broadcast_board(gpu):
    board, rules = on_gpu(gpu, soups((32, 32))).cells, ["B2/S", "B0/S3", "B3/S2-i34q", "B3/S23"]
    boards = np.broadcast_to(board, (4, 32, 32))
    after = gpulife.step(OwnArray(boards), 3, rule=rules)
    np.testing.assert_array_equal(after.cells, expected(boards, 3, rule=rules))


def test_no_boards_and_interleaved_boards(gpu):
    pairs = on_gpu(gpu, cells := soups((3, 2, 32, 32)))
    assert gpulife.step(pairs[:0], 2, history=True).shape == (3, 0, 2, 32, 32)
    gpulife.step(pairs[:, 0], out=pairs[:, 1])
    np.testing.assert_array_equal(pairs.cells[:, 1], expected(cells[:, 0]))


@pytest.mark.parametrize(
    ("out", "words"),
    [
        (lambda whole: [], "must be an array"),
        (lambda whole: whole.cells[6:], "not on a GPU"),
        (lambda whole: OwnArray(whole.cells[6:], device=1), "on GPU 1"),
        (lambda whole: whole[7:], "shape"),
        (lambda whole: OwnArray(whole.cells[6:].view(np.int8)), "of type int8"),
        (lambda whole: OwnArray(np.broadcast_to(whole.cells[6:], STACK)), "read-only"),
        (lambda whole: OwnArray(np.lib.stride_tricks.as_strided(whole.cells[6], STACK, (0, 32, 1))), "broad"),
        (
            lambda whole: OwnArray(np.lib.stride_tricks.as_strided(whole.cells[6], STACK, (8, 32, 1))),
            "itself",
        ),
        (lambda whole: whole[5:11], "overlaps"),
        (lambda whole: OwnArray(whole.cells[:6].transpose(0, 2, 1)), "overlaps"),
    ],
)
def test_a_wrong_out_is_named(gpu, out, words):
    whole = on_gpu(gpu, cells := soups((12, 32, 32)))
    with pytest.raises(ValueError, match=words):
        gpulife.step(whole[:6], out=out(whole))
    np.testing.assert_array_equal(whole.cells, cells)


def test_wrong_boards_are_named(gpu):
    with pytest.raises(ValueError, match="complex64"):
        gpulife.step(on_gpu(gpu, soups(STACK, "complex64")))
    with pytest.raises(ValueError, match="not aligned"):
        gpulife.step(OwnArray(on_gpu(gpu, soups((4, 10))).cells[:, 1:9].view(np.uint16)))
    for generations in (10**7, 10**18):
        with pytest.raises(MemoryError, match=r"The result, of shape \(10"):
            gpulife.step(on_gpu(gpu, soups(STACK)), generations, history=True)


def test_threads(gpu):
    cells = soups(STACK)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda count: gpulife.step(on_gpu(gpu, cells), count).cells, range(8)))
    np.testing.assert_array_equal(results, expected(cells, 7, history=True))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("in_place", [False, slow(True)])
def test_placing_across_the_seams_stays_on_the_gpu(gpu, mode, in_place):
    world, oracle = soup_pair("emulated:4x8", in_place=in_place, width=200, height=90)
    array = on_gpu(gpu, cells := soups((41, 151)))
    for each, pattern in ((world, array), (oracle, cells)):
        each.step(1)
        each.place(pattern, x=-35, y=70, mode=mode)
        each.step(1)
    assert array.streams == [7]
    assert_same(world, oracle)


@pytest.mark.slow
def test_placing_wakes_sleeping_tiles(gpu):
    world, oracle = (
        world_on(engine, width=600, height=300, algorithm=algorithm)
        for engine, algorithm in (("emulated:4x8", "tiled"), ("numpy", "dense"))
    )
    for each, pattern in ((world, on_gpu(gpu, soups((9, 9)))), (oracle, soups((9, 9)))):
        each.step(3)
        each.place(pattern, x=300, y=200)
        each.step(3)
    assert_same(world, oracle)


@pytest.mark.parametrize("dtype", ["uint8", slow("float32")])
def test_a_world_from_an_array_and_back_without_the_host(gpu, dtype):
    array = on_gpu(gpu, cells := soups((90, 201), dtype))
    for _ in range(2):  # the first has the self-checks
        forget(gpu)
        back = World.from_array(array, engine="cuda").to_cupy()
    np.testing.assert_array_equal(back.cells, cells)
    assert (type(back), back.dtype, gpu.transfers, array.streams) == (OwnArray, "uint8", [4], [7, 7])


@pytest.mark.parametrize(
    ("width", "dtype", "value"), [(151, "uint8", 2), slow(64, "uint8", 128), slow(64, "f4", -1)]
)
def test_a_world_still_refuses_other_values(gpu, width, dtype, value):
    world, oracle = soup_pair("emulated:4x8", width=200, height=90)
    cells = soups((41, width), dtype)
    cells[40, -1] = value
    with pytest.raises(ValueError, match=f"row 40, column {width - 1} is {value}"):
        world.place(on_gpu(gpu, cells))
    with pytest.raises(ValueError, match="does not fit"):
        world.place(on_gpu(gpu, soups((91, 151))))
    with pytest.raises(ValueError, match="2-D"):
        world.place(on_gpu(gpu, soups(STACK)))
    assert_same(world, oracle)


def test_a_world_elsewhere_takes_an_array_through_the_host(gpu):
    (other := Emulator()).identity = "another"
    array = on_gpu(gpu, cells := soups((9, 9)))
    worlds = [world_on(engine, width=200, height=90) for engine in ("numpy", "emulated:4x8")]
    with patch.dict(BACKENDS, cuda=lambda hardware: CudaBackend(other)):
        for world in worlds:
            world.place(array)
            np.testing.assert_array_equal(world.read(width=9, height=9), cells)
    assert array.streams == ["host", "host"]


def on_a_real_gpu(library, cells, dtype):
    """Return the array, and a function that brings one of its kind back as numpy's."""
    module = pytest.importorskip(library)
    if library == "cupy":
        return module.asarray(cells, dtype), module.asnumpy
    if library == "torch":
        if not module.cuda.is_available():
            pytest.skip("PyTorch was built without CUDA")
        return module.tensor(cells).to("cuda", getattr(module, dtype)), lambda x: x.float().cpu().numpy()
    if module.default_backend() != "gpu":
        pytest.skip("JAX was built without CUDA")
    return module.numpy.asarray(cells, dtype), lambda x: np.asarray(x.astype("float32"))


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(1000, 32, 32), (3, 500, 1001)], ids=str)
@pytest.mark.parametrize(
    ("library", "dtype"),
    [
        *((library, dtype) for library in ("cupy", "torch", "jax") for dtype in ("bool", "uint8", "float32")),
        ("torch", "bfloat16"),
        ("jax", "bfloat16"),
    ],
)
def test_real_libraries(library, dtype, shape, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    boards, to_host = on_a_real_gpu(library, cells := soups(shape), dtype)
    after = gpulife.step(boards, 3, history=True)
    assert (type(after), after.dtype, after.device) == (type(boards), boards.dtype, boards.device)
    np.testing.assert_array_equal(to_host(after), expected(cells, 3, history=True))
    np.testing.assert_array_equal(World.from_array(boards[0], engine="cuda").to_cupy().get(), cells[0])
    if library == "jax":
        with pytest.raises(ValueError, match="read-only"):
            gpulife.step(boards, out=boards)
    else:
        rules = ["B36/S23"] * len(cells)
        gpulife.step(boards[:, 1:], 3, rule=rules, out=boards[:, 1:])
        np.testing.assert_array_equal(to_host(boards[:, 1:]), expected(cells[:, 1:], 3, rule=rules))


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_a_real_stream_is_followed_and_not_waited_for(library):
    cupy, (boards, to_host) = import_cupy(), on_a_real_gpu(library, cells := soups(STACK), "uint8")
    spin = 'extern "C" __global__ void spin(long long n) { for (auto t = clock64(); clock64() - t < n;) {} }'
    stream, kernel, rules = cupy.cuda.Stream(non_blocking=True), cupy.RawKernel(spin, "spin"), ["B2/S"] * 6
    cuda = sys.modules[library].cuda
    cupy.cuda.Device().synchronize()
    with stream if library == "cupy" else cuda.stream(cuda.ExternalStream(stream.ptr)):
        for cycles in (1, 10**9):  # the first round loads the kernels and fills the pools
            stream.synchronize()
            kernel((1,), (1,), (np.int64(cycles),), stream=stream)
            boards ^= 1
            gpulife.step(boards, rule=rules, out=boards)
            cells = expected(cells ^ 1, rule=rules)
        assert not stream.done
        np.testing.assert_array_equal(to_host(boards), cells)


@pytest.mark.gpu
def test_to_cupy_of_a_world_on_the_host():
    world = gpulife.load("glider", engine="cpu")
    np.testing.assert_array_equal(world.to_cupy().get(), world.to_numpy())
