"""`gpulife doctor`."""

import json
from typing import Any

import typer

from gpulife.cli import options
from gpulife.cli.output import FAILED, print_table
from gpulife.rates import describe_rate


def doctor(
    threads: options.Threads = None, device: options.Device = None, as_json: options.Json = False
) -> None:
    """Show what this machine has, then check and time each engine."""
    from gpulife.diagnosis import diagnose

    report = diagnose(threads, device)
    if as_json:
        print(json.dumps(report))
    else:
        _print_report(report)
    if any(engine["status"] == "failed" for engine in report["engines"].values()):
        raise typer.Exit(FAILED)


def _print_report(report: dict[str, Any]) -> None:
    cuda = report["cuda"]
    print_table(
        [
            ("gpulife", report["gpulife"]),
            ("Python", f"{report['python']} on {report['platform']}"),
            ("Cores", str(report["cores"])),
            ("Free memory", f"{report['free_memory_bytes'] / 2**30:.1f} GiB"),
            ("CuPy", cuda["cupy"] or "not found"),
            ("NVRTC", cuda["nvrtc"] or "not found"),
            (
                "NVIDIA driver",
                f"for CUDA {cuda['driver']}"
                if cuda["driver"]
                else "not found"
                if cuda["cupy"]
                else "unknown without CuPy",
            ),
            ("Cards", ", ".join(cuda["cards"]) or "none found"),
        ]
    )
    print()
    print_table([(name, engine["status"], _details(engine)) for name, engine in report["engines"].items()])
    for warning in report["warnings"]:
        print(f"\n{warning}")


def _details(engine: dict[str, Any]) -> str:
    if engine["status"] != "ok":
        return str(engine["reason"])
    side = engine["timed_size"]
    return f"{describe_rate(engine['cell_updates_per_second'])} on {side}x{side} ({engine['device']})"
