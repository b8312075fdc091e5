"""The emulator must catch the faults that it claims to."""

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


def test_memory_is_poisoned_and_blocks_run_out_of_order():
    result = launch("static int turn; if (threadIdx.x % 32 == 0) out[turn++] = blockIdx.x;", np.int32(0))
    assert sorted(result[:16]) == sorted([0, 1, 2, 3] * 4) != list(result[:16])
    assert result[16:].all()
