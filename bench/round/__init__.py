"""The GPU round's runner uses only the standard library, since the machine may lack the rest."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SKIPPED_EXIT_STATUS = 77  # Automake's convention
