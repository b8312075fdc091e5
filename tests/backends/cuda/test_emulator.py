"""The emulator must catch the faults that it claims to."""

import threading

import numpy as np
import pytest

from tests.emulator import Emulator, KernelFault, needs_emulator

pytestmark = needs_emulator


def launch(body, *arguments, size=4096):
    device = Emulator()
    buffer, result = device.allocate(size), np.zeros(size // 4, np.int32)
    kernel = device.compile(f'extern "C" __global__ void probe(int* out, int n) {{ {body} }}', "probe")
    kernel(4, (buffer, *arguments))
    device.download(buffer, result)
    return result


@pytest.mark.parametrize(
    ("body", "n", "size", "fault"),
    [
        ("out[n] = 1;", 1024, 4096, "outside its buffers"),
        ("out[n] = 1;", -1, 400, "outside its buffers"),
        ("out[n] = 1;", 100, 400, "outside its buffers"),
        ("out[0] = out[n];", -1, 4096, "outside its buffers"),
        ("out[0] = n * n;", 1 << 16, 4096, "undefined behaviour"),
        ("*(int*)((char*)out + n) = 1;", 2, 4096, "undefined behaviour"),
        ("if (threadIdx.x != n) __shfl_up_sync(~0u, n, 1);", 5, 4096, "apart at a shuffle"),
        ("if (threadIdx.x != n) __syncthreads();", 5, 4096, "apart at a barrier"),
        ("if (threadIdx.x < n) __syncthreads();", 64, 4096, "apart at a barrier"),
        ("host_cp_async(out, out + n, 4);", 1, 4096, "never waited for"),
    ],
)
def test_faults_are_caught(body, n, size, fault):
    with pytest.raises(KernelFault, match=fault):
        launch(body, np.int32(n), size=size)
    # Nothing of that kernel is left to run.
    after = launch("out[128 * blockIdx.x + threadIdx.x] = __shfl_xor_sync(~0u, threadIdx.x, n);", np.int32(1))
    np.testing.assert_array_equal(after[:512], np.arange(512) % 128 ^ 1)


@pytest.mark.parametrize("arguments", [(), (1,), (np.uint64(1),), (np.int32(1), np.int32(1))])
def test_arguments_must_match_the_signature(arguments):
    with pytest.raises(KernelFault, match="takes pi"):
        launch("out[n] = 1;", *arguments)


@pytest.mark.parametrize("barrier", ["__syncthreads();", ""])
def test_shared_memory_is_in_step_only_after_a_barrier(barrier):
    body = f"""__shared__ int box[128];
    box[threadIdx.x] = blockIdx.x + 1;
    {barrier}
    out[128 * blockIdx.x + threadIdx.x] = box[127 - threadIdx.x];"""
    assert (launch(body, np.int32(0))[:512] == np.repeat([1, 2, 3, 4], 128)).all() == bool(barrier)


def test_an_asynchronous_copy_lands_only_when_it_is_waited_for():
    body = """int values[2] = {7, 8}, landed[2] = {};
    for (int i = 0; i < 2; i++) host_cp_async(landed + i, values + i, 4), host_cp_async_commit();
    host_cp_async_wait(n);
    out[0] = landed[0], out[1] = landed[1];
    host_cp_async_wait(0);"""
    first, second = launch(body, np.int32(1))[:2]
    assert first == 7
    assert second not in (0, 8)


def counter():
    """Return a device, a buffer of zeros, and a kernel that adds 128 to its first number."""
    device = Emulator()
    device.zero(buffer := device.allocate(4))
    return device, buffer, device.compile('extern "C" __global__ void add(int* out) { ++*out; }', "add")


@pytest.mark.parametrize(
    "action",
    [
        lambda device, buffer: device.synchronize(),
        lambda device, buffer: device.allocate(4),
        lambda device, buffer: device.download(buffer, np.zeros(1, np.int32)),
        lambda device, buffer: device.upload(buffer, np.zeros(1, np.int32)),
    ],
)
def test_a_capture_allows_only_launches(action):
    device, buffer, _ = counter()
    with pytest.raises(KernelFault, match="while a graph is being captured"):
        device.capture(lambda: action(device, buffer))
    action(device, buffer)


def test_a_graph_runs_its_own_thread_s_launches_later_and_does_not_keep_its_buffers():
    device, *buffers, kernel = counter()

    def queue():
        kernel(1, buffers)
        (other := threading.Thread(target=kernel, args=(2, buffers))).start()
        other.join()

    graph = device.capture(queue)
    assert buffers[0].bytes.view(np.int32) == 256
    graph()
    assert buffers.pop().bytes.view(np.int32) == 384
    with pytest.raises(KernelFault, match="buffers was freed"):
        graph()


def test_memory_is_poisoned_and_blocks_run_out_of_order():
    result = launch("static int turn; if (threadIdx.x % 32 == 0) out[turn++] = blockIdx.x;", np.int32(0))
    assert sorted(result[:16]) == sorted([0, 1, 2, 3] * 4) != list(result[:16])
    assert result[16:].all()
