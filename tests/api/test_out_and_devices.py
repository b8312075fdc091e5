"""Where `gpulife.step` puts its result, for arrays of other libraries that it steps on the host."""

from types import ModuleType

import numpy as np
import pytest

import gpulife

BOARDS = np.random.default_rng(0).integers(2, size=(2, 9, 12), dtype=np.uint8)
AFTER = gpulife.step(BOARDS, engine="numpy")


class Unversioned:
    """An array from before DLPack 1.0, such as an older PyTorch's. numpy takes those to be read-only."""

    def __init__(self, array):
        self._array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self._array.__dlpack__()


class Elsewhere:
    """An array of a library that has a device besides the host, which is not an NVIDIA GPU."""

    def __init__(self, array, device="metal"):
        self.array, self.device = array, device

    def __dlpack_device__(self):
        return 8 if self.device == "metal" else 1, 0

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __array_namespace__(self, api_version=None):
        library = ModuleType("elsewhere")
        library.from_dlpack = lambda array: Elsewhere(array, "host")
        return library

    def to_device(self, device, stream=None):
        return Elsewhere(self.array, device)


def test_an_out_is_written_whatever_numpy_makes_of_its_capsule():
    gpulife.step(BOARDS, out=Unversioned((out := np.zeros((2, 12, 9), np.uint8)).mT))
    np.testing.assert_array_equal(out.mT, AFTER)
    gpulife.step(BOARDS[:0], out=Unversioned(np.empty_like(BOARDS[:0])))


def test_an_out_that_says_it_is_read_only_is_refused():
    with pytest.raises(ValueError, match="read-only"):
        gpulife.step(BOARDS, out=Elsewhere(np.broadcast_to(BOARDS.copy(), BOARDS.shape), "host"))


def test_the_result_goes_back_to_the_device_of_the_boards():
    after = gpulife.step(boards := Elsewhere(BOARDS))
    assert (after.device, after.array.tolist()) == ("metal", AFTER.tolist())
    with pytest.raises(ValueError, match="stepped in the host's memory, but `out` is on a device"):
        gpulife.step(boards, out=boards)


@pytest.mark.slow
def test_a_tensor_from_inference_mode():
    torch = pytest.importorskip("torch")
    with torch.inference_mode():
        boards = torch.tensor(BOARDS)
    assert gpulife.step(boards, out=boards).tolist() == AFTER.tolist()
