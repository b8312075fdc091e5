"""The list of formats. A new one is a module that ends with a record from `protocol`, and a line here."""

from gpulife.formats import (
    apgcode,
    dblife,
    hdf5,
    life105,
    life106,
    macrocell,
    matrix,
    mcell,
    npy,
    plaintext,
    png,
    rle,
    state_matrix,
)
from gpulife.formats.protocol import BinaryFormat, TextFormat

# Where two formats claim a text, the earlier wins.
FORMATS: tuple[TextFormat | BinaryFormat, ...] = (
    rle.FORMAT,
    macrocell.FORMAT,
    mcell.FORMAT,
    life106.FORMAT,
    life105.FORMAT,
    state_matrix.FORMAT,
    matrix.FORMAT,
    dblife.FORMAT,
    rle.WITHOUT_HEADER,
    plaintext.FORMAT,
    apgcode.FORMAT,
    npy.FORMAT,
    png.FORMAT,
    hdf5.FORMAT,
)
TEXT_FORMATS = [each for each in FORMATS if isinstance(each, TextFormat)]
BINARY_FORMATS = [each for each in FORMATS if isinstance(each, BinaryFormat)]
