"""A name such as soup:D4_+4:k_abc42 stands for one of Catagolue's soups, by its symmetry and its seed."""

from gpulife.cells.catagolue import soup_of
from gpulife.cells.pattern import PackedPattern
from gpulife.errors import InputError, quote

NAME = "soup"
PREFIX = "soup:"


def encode(symmetry: str, seed: str) -> str:
    return f"{PREFIX}{symmetry}:{seed}"


def decode(name: str) -> PackedPattern:
    symmetry, _, seed = name.removeprefix(PREFIX).partition(":")
    if not seed:
        raise InputError(f"A soup is named soup:SYMMETRY:SEED, such as soup:C1:k_abc42, not {quote(name)}.")
    return PackedPattern.of(soup_of(symmetry, seed).trimmed())
