"""`gpulife doctor`."""

import json
from typing import Any

import typer

from gpulife.cli import options
from gpulife.cli.hardware import Device, HardwareOptions, Threads
from gpulife.cli.output import FAILED, print_table
from gpulife.system.packages import install_command
from gpulife.system.timing import describe_rate


def doctor(threads: Threads = None, device: Device = None, as_json: options.Json = False) -> None:
    """Show what this machine has, then check and time each engine.

    \b
    Examples:
      gpulife doctor
      gpulife doctor --threads 1 --json
    """
    from gpulife.api.doctor import diagnose

    hardware = HardwareOptions(threads=threads, device=device).parsed()
    report = diagnose(hardware.threads, hardware.device)
    if as_json:
        print(json.dumps(report))
    else:
        _print_report(report)
    if any(engine["status"] == "failed" for engine in report["engines"].values()):
        raise typer.Exit(FAILED)


def _print_report(report: dict[str, Any]) -> None:
    cuda = report["cuda"]
    no_driver = "not found" if cuda["cupy"] else "unknown without CuPy"
    print_table(
        [
            ("gpulife", report["gpulife"]),
            ("Python", f"{report['python']} on {report['platform']}"),
            ("Cores", str(report["cores"])),
            ("Free memory", f"{report['free_memory_bytes'] / 2**30:.1f} GiB"),
            ("CuPy", cuda["cupy"] or "not found"),
            ("NVRTC", cuda["nvrtc"] or "not found"),
            ("NVIDIA driver", f"for CUDA {cuda['driver']}" if cuda["driver"] else no_driver),
            ("GPUs", ", ".join(cuda["cards"]) or "none found"),
            ("mpi4py, for MPI", _describe_extra(report, "mpi")),
            ("PyAV, for MP4", _describe_extra(report, "video")),
        ]
    )
    print()
    print_table([(name, engine["status"], _details(engine)) for name, engine in report["engines"].items()])
    for warning in report["warnings"]:
        print(f"\n{warning}")


def _describe_extra(report: dict[str, Any], extra: str) -> str:
    return report["extras"][extra] or f"not found. Run {install_command(extra)}"


def _details(engine: dict[str, Any]) -> str:
    if engine["status"] != "ok":
        return str(engine["reason"])
    side = engine["timed_size"]
    return f"{describe_rate(engine['cell_updates_per_second'])} on {side}x{side} ({engine['device']})"
