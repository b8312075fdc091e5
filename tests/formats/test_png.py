import io

import numpy as np
import pytest
from PIL import Image

from tests.engines import world_on
from tests.formats.samples import SHAPE, STORED, load, png, read, saved


def encoded(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        *(png(mode=mode) for mode in ("1", "L", "P", "LA", "RGB", "RGBA")),
        encoded((1 - SHAPE.astype(np.uint16)) * 65535),
        encoded(np.dstack([0 * SHAPE] * 3 + [255 * SHAPE])),
    ],
    ids=["1", "L", "P", "LA", "RGB", "RGBA", "16 bits", "black on nothing"],
)
def test_black_is_alive_and_the_picture_sets_the_size(content, caplog):
    np.testing.assert_array_equal(load(content).to_numpy(), SHAPE)
    assert caplog.text == ""


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("width", [5, 50, 128, 129, 300, 512, 513, 1500])
def test_a_magnified_picture_comes_back_as_its_cells(width, recorded):
    world = world_on("numpy", width=width, height=4)
    world.randomize(0.4, seed=width)
    content = saved(world, "a.png")
    if not recorded:
        Image.open(io.BytesIO(content)).save(file := io.BytesIO(), "PNG")
        content = file.getvalue()
    assert (b"pixels per cell" in content) == recorded
    np.testing.assert_array_equal(load(content).to_numpy(), world.to_numpy())


@pytest.mark.parametrize("name", ["version-1.png", "version-2.png"])
def test_stored_pictures_still_open(name):
    np.testing.assert_array_equal(
        load((STORED / name).read_bytes()).to_numpy(), np.pad(SHAPE, ((1, 4), (5, 2)))
    )


def test_a_picture_that_may_be_inverted_is_read_with_a_notice(caplog):
    assert read(png(1 - SHAPE)).pattern.population == 40
    assert "mostly black" in caplog.text
    read(png(0 * SHAPE))
    assert "no black" in caplog.text


def test_other_pictures_are_refused_with_the_cause():
    causes = {
        encoded(np.array([[255, 0], [128, 0]], np.uint8)): "row 1, column 0 is neither black nor white",
        encoded(np.array([[[255, 0, 0]]], np.uint8)): "neither black nor white",
        encoded(SHAPE): "more than one shade of black",
        encoded(SHAPE.astype(np.uint16)): "more than one shade of black",
        png()[:-30]: "damaged PNG, or is cut short",
        saved(world_on("cpu", width=9000, height=4), "a.png"): "scaled-down",
    }
    for content, cause in causes.items():
        with pytest.raises(ValueError, match=cause):
            read(content)
