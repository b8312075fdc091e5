"""`gpulife patterns`."""

from gpulife.cli.output import print_table
from gpulife.errors import shorten


def patterns() -> None:
    """List the built-in patterns.

    \b
    Examples:
      gpulife patterns
      gpulife view copperhead
    """
    from gpulife.patterns.catalogue import CATALOGUE

    rows: list[tuple[str, ...]] = [("Name", "Size", "Cells", "Found by", "What it is")]
    for name, entry in CATALOGUE.items():
        pattern = entry.pattern()
        size, finder = f"{pattern.width}x{pattern.height}", shorten(entry.discoverer or "", 20)
        rows.append((name, size, str(pattern.population), finder, entry.description))
    print_table(rows)
