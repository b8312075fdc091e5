"""`gpulife patterns`."""

from gpulife.cli.output import print_table


def patterns() -> None:
    """List the built-in patterns."""
    from gpulife.patterns.catalogue import CATALOGUE

    rows: list[tuple[str, ...]] = [("Name", "Size", "Cells", "What it is")]
    for name, entry in CATALOGUE.items():
        pattern = entry.pattern()
        rows.append((name, f"{pattern.width}x{pattern.height}", str(pattern.population), entry.description))
    print_table(rows)
