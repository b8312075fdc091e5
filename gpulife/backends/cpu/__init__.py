"""The engine for the CPU's vector units, compiled at run time with llvmlite."""

import contextlib
from collections.abc import Iterator

from gpulife.errors import UnavailableError


@contextlib.contextmanager
def loading_llvmlite() -> Iterator[None]:
    """Explain a failure to import this package's other modules, which all need llvmlite."""
    try:
        yield
    except (ImportError, OSError) as error:
        raise UnavailableError(f"llvmlite fails to load ({error}). Install it with pip.") from error
