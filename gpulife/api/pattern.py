"""Pattern, and the function that makes one."""

from gpulife.cells.bitmap import Cells
from gpulife.cells.pattern import PackedPattern
from gpulife.formats import hdf5
from gpulife.formats.reading import open_source
from gpulife.formats.records import PathLike


class Pattern:
    """An immutable rectangle of cells. Get one from `gpulife.pattern`, and give it to `World.place`."""

    __wrapped__: PackedPattern

    def __init__(self, *arguments: object) -> None:
        raise TypeError("Get a Pattern from gpulife.pattern(name). World.place takes an array as it is.")

    def __repr__(self) -> str:
        return f"<Pattern {self.width}x{self.height}, {self.population:,} cells>"

    @property
    def width(self) -> int:
        return self.__wrapped__.width

    @property
    def height(self) -> int:
        return self.__wrapped__.height

    @property
    def population(self) -> int:
        return self.__wrapped__.population

    def to_numpy(self) -> Cells:
        """Return the cells as a new uint8 array, indexed [row, column]."""
        return self.__wrapped__.to_numpy()


def pattern(name: PathLike) -> Pattern:
    """Return a built-in pattern such as "glider", an apgcode's, or a file's cells in their bounding box."""
    source, result = open_source(name), object.__new__(Pattern)
    result.__wrapped__ = source.pattern
    if source.format == hdf5.NAME:  # whose cells are still in the file, and would keep it open
        result.__wrapped__ = PackedPattern.of(source.pattern.bitmaps_at(0, 0))
    return result
