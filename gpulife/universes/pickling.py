"""A universe as a checkpoint's bytes and a dict of plain values, which every later release must read."""

import io
from dataclasses import replace
from typing import Any

from gpulife.backends.selection import Hardware
from gpulife.errors import EngineError, TooLargeError, notices
from gpulife.formats import hdf5
from gpulife.system.resources import require_host_memory
from gpulife.universes.recipe import Recipe, open_universe, resolve_rule, resolve_topology
from gpulife.universes.universe import Origin, Universe

_HARDWARE = ("engine", "threads", "device", "algorithm", "memory")
_BYTES_PER_SPARSE_CELL = 2  # about what a checkpoint takes for a live cell with few others near


def pickled(universe: Universe) -> tuple[bytes, dict[str, Any]]:
    """Return the checkpoint, and whatever a checkpoint does not hold."""
    export, file = universe.export(), io.BytesIO()
    if not export.tree and (box := export.bounding_box()):
        size = min(box.width * box.height // 8, _BYTES_PER_SPARSE_CELL * universe.population())
        size *= universe.rule.layers
        # The pickler makes a second copy.
        require_host_memory("A pickle of the world", 2 * size, "Save it to an .h5 file.")
    hdf5.write(file, export)
    facts = {name: getattr(universe.hardware, name) for name in _HARDWARE} | universe.origin._asdict()
    return file.getvalue(), facts | {"soup_size": tuple(universe.topology.soup_box[2:])}


def unpickled(checkpoint: bytes, facts: dict[str, Any]) -> Universe:
    source = hdf5.read(io.BytesIO(checkpoint), "The pickled world", None)
    rule, topology = resolve_rule(None, source), resolve_topology(None, None, None, None, source)
    topology = topology if topology.bounds else topology.resized(*facts["soup_size"])
    hardware = Hardware(**{name: facts[name] for name in _HARDWARE if name in facts})
    try:
        universe = open_universe(topology, rule, hardware)
    except (EngineError, TooLargeError) as error:
        if hardware.engine == "auto":
            raise
        notices.warning("The pickled world cannot have its %s engine here: %s", hardware.engine, str(error))
        universe = open_universe(topology, rule, replace(hardware, engine="auto", device=None))
    Recipe(topology, rule).with_source(source).applied_to(universe)
    universe.origin = Origin(*(facts[name] for name in Origin._fields))
    return universe
