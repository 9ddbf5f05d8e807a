"""What the benchmarks share: running the product as a user does, and printing tables."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
AISLE = str(Path(sys.executable).parent / "aisle")
ENV = os.environ | {
    "PYTHONPATH": os.pathsep.join([str(ROOT / "test"), str(ROOT / "bench"), os.environ.get("PYTHONPATH", "")])
}
sys.path.append(str(ROOT / "test"))


def measure(command):
    """Run a command to its end. Returns its output, its wall time, and the peak memory of its largest process in MB."""
    started = time.perf_counter()
    with subprocess.Popen(command, env=ENV, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
    if status:
        sys.exit(f"{' '.join(command)} failed:\n{output}")
    return output, time.perf_counter() - started, usage.ru_maxrss / 1024


def run(ros=False, **options):
    """`aisle run`, or the launch. Returns its summary, with the real-time factor, bag size and memory added."""
    with tempfile.TemporaryDirectory() as out:
        options["out"] = out
        if ros:
            command = ["ros2", "launch", "aisle", "sim.launch.py", *(f"{k}:={v}" for k, v in options.items())]
        else:
            command = [AISLE, "run", *(f"--{k}={v}" for k, v in options.items())]
        _, total_s, memory_mb = measure(command)
        summary = json.loads(Path(out, "summary.json").read_text())
        bag_mb = sum(file.stat().st_size for file in Path(out).glob("bag/*")) / 1e6
    return summary | {
        "rtf": summary["sim_s"] / summary["wall_s"],
        "bag_mb": bag_mb,
        "memory_mb": memory_mb,
        "total_s": total_s,
    }


def heading(*columns):
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )
