"""Times Millrace beside TensorFlow and PyTorch in one run, and prints a table.

The peers are timed inside their process after warming up, and the fastest counts. Millrace's training is
timed from outside, as the difference between a long and a short run, so that starting up cancels.
Run install-peers first. Examples:
    compare.py build
    compare.py build convnet photos --all-modes
    compare.py build --inference
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from workloads import PHOTO_COUNT, TRAINING

HERE = Path(__file__).resolve().parent
PEERS = Path(os.environ.get("MILLRACE_PEERS", Path.home() / ".cache/millrace-peers"))
FILES = PEERS / "workloads"
USUAL_MODES = [("tf", ""), ("torch", "")]
OTHER_MODES = [("tf", "xla"), ("jax", ""), ("torch", "compile")]
INFERENCE_BATCHES = (1, 32)


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    output: str

    @property
    def rate(self) -> float:
        return float(self.output.split()[-1])


def timed(command: list[object], **settings: str) -> Timing:
    # These two would hold OpenBLAS to older kernels.
    environment = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(words, stdout=output, stderr=errors, env=environment | settings)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{' '.join(words)} failed: {errors.read()[-400:]}")
        return Timing(seconds, usage.ru_maxrss / 1024, output.read())


def run_peer(peer: str, name: str, *mode: object) -> Timing:
    script = HERE / ("peer_torch.py" if peer == "torch" else "peer_keras.py")
    return timed(
        [PEERS / peer / "bin/python", "-B", script, FILES, name, *mode],
        KERAS_BACKEND="jax" if peer == "jax" else "tensorflow",
        PATH=f"{PEERS / peer / 'bin'}:{os.environ['PATH']}",
    )


def run_millrace(build: Path, name: str, stretches: int) -> Timing:
    """The quickest of three runs. With no stretches, it trains for one step."""
    command: list[object] = [build / "cli/millrace"]
    if name == "photos":
        command += ["data", FILES / name, "--image-size", "224x224", "--rescale", 1 / 255]
        command += ["--augment", "flip", "--shuffle", "--batch-size", 32, "--epochs", stretches]
    else:
        work = TRAINING[name]
        command += ["train", FILES / name / "model.keras", "--data", FILES / name / "data.h5", "--quiet"]
        command += ["--batch-size", work.batch_size, "--iterations-per-loop", work.iterations_per_loop]
        command += ["--max-steps", max(1, stretches * work.steps)]
    return min(timed(command) for _ in range(3))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*titles: str) -> None:
    print_row(*titles)
    print_row(*["---"] * len(titles))


def compare_training(build: Path, name: str, all_modes: bool) -> None:
    modes = USUAL_MODES + (OTHER_MODES if all_modes and name != "photos" else [])
    peers = {f"{peer} {mode}".strip(): run_peer(peer, name, mode) for peer, mode in modes}
    fastest = max(peers, key=lambda peer: peers[peer].rate)
    leanest = min(timing.megabytes for timing in peers.values())

    short, long = run_millrace(build, name, 1), run_millrace(build, name, 4)
    examples = PHOTO_COUNT if name == "photos" else TRAINING[name].steps * TRAINING[name].batch_size
    rate = 3 * examples / (long.seconds - short.seconds)
    start = ""
    if name != "photos":
        quickest = min(run_peer(peer, name, "first-step").seconds for peer, _ in USUAL_MODES)
        start = f"{run_millrace(build, name, 0).seconds:.3f} / {quickest:.2f}"
    print_row(
        name,
        f"{rate:,.1f}",
        f"{peers[fastest].rate:,.1f} ({fastest})",
        f"{rate / peers[fastest].rate:.2f}x",
        f"{long.megabytes:.0f} / {leanest:.0f}",
        start,
    )


def compare_inference(build: Path, name: str) -> None:
    theirs = run_peer("torch", name, "predict", *INFERENCE_BATCHES).output.split()
    for size, their_rate in zip(INFERENCE_BATCHES, map(float, theirs)):
        rate = timed([build / "bench/predict", FILES / name / "model.keras", size]).rate
        print_row(name, size, f"{rate:,.1f}", f"{their_rate:,.1f}", f"{rate / their_rate:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", type=Path, help="Millrace's build folder")
    parser.add_argument("workloads", nargs="*", help=f"default: {' '.join(TRAINING)} photos")
    parser.add_argument("--all-modes", action="store_true", help="also XLA, JAX and torch.compile (slow)")
    parser.add_argument("--inference", action="store_true", help="time prediction instead, beside PyTorch")
    options = parser.parse_intermixed_args()
    known = [*TRAINING] if options.inference else [*TRAINING, "photos"]
    for name in set(options.workloads) - set(known):
        parser.error(f"there is no workload {name}; choose from {', '.join(known)}")
    if not (PEERS / "tf").exists() or not (PEERS / "torch").exists():
        parser.error(f"the peers are not in {PEERS}; run {HERE / 'install-peers'}")
    if not (FILES / "photos").exists():
        timed([PEERS / "tf/bin/python", "-B", HERE / "workloads.py", FILES])

    if options.inference:
        print_heading("Workload", "Batch", "Examples/s", "PyTorch", "Ratio")
    else:
        print_heading(
            "Workload", "Examples/s", "Fastest peer", "Ratio", "Peak MB / leanest", "First step, s / quickest"
        )
    for name in options.workloads or known:
        if options.inference:
            compare_inference(options.build, name)
        else:
            compare_training(options.build, name, options.all_modes)


if __name__ == "__main__":
    main()
