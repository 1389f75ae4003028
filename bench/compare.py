"""Times Millrace beside TensorFlow and PyTorch in one run, and prints a table in Markdown.

The peers are timed inside their process after warming up, and the fastest counts. Millrace's training is
timed from outside, as the difference between a long and a short run, so that starting up cancels.
Run install-peers first. Examples:
    compare.py build
    compare.py build convnet photos --all-modes
    compare.py build encoder gpt --bfloat16
    compare.py build --inference
"""

import argparse
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from workloads import PHOTO_COUNT, TRAINING

HERE = Path(__file__).resolve().parent
PEERS = Path(os.environ.get("MILLRACE_PEERS", Path.home() / ".cache/millrace-peers"))
FILES = PEERS / "workloads"
INFERENCE_WORKLOADS = ["mlp", "convnet", "lstm", "mobilenet_v2", "resnet50"]
LEAST_SECONDS = 2  # between a short and a long run, or noise rules the difference
INFERENCE_BATCHES = (1, 32)


class Peer(NamedTuple):
    title: str
    environment: str
    mode: str = ""


USUAL_PEERS = [Peer("TensorFlow", "tf"), Peer("PyTorch", "torch")]
OTHER_PEERS = [Peer("XLA", "tf", "xla"), Peer("JAX", "jax"), Peer("torch.compile", "torch", "compile")]
BFLOAT16_PEER = Peer("PyTorch", "torch", "bfloat16")


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    output: str

    @property
    def number(self) -> float:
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


def run_script(environment: str, script: str, *arguments: object) -> Timing:
    return timed(
        [PEERS / environment / "bin/python", "-B", HERE / script, *arguments],
        KERAS_BACKEND="jax" if environment == "jax" else "tensorflow",
        PATH=f"{PEERS / environment / 'bin'}:{os.environ['PATH']}",
    )


def run_peer(environment: str, name: str, *mode: object) -> Timing:
    return run_script(environment, "peer_torch.py" if environment == "torch" else "peer_keras.py", FILES, name, *mode)


def run_millrace(options: argparse.Namespace, name: str, stretches: int, runs: int = 3) -> Timing:
    """The quickest of some runs. With no stretches, it trains for one step."""
    command: list[object] = [options.build / "cli/millrace"]
    if name == "photos":
        command += ["data", FILES / name, "--image-size", "224x224", "--rescale", 1 / 255]
        command += ["--augment", "flip", "--shuffle", "--batch-size", 32, "--epochs", stretches]
    else:
        work = TRAINING[name]
        command += ["train", FILES / name / "model.keras", "--data", FILES / name / "data.h5", "--quiet"]
        command += ["--batch-size", work.batch_size, "--iterations-per-loop", work.iterations_per_loop]
        command += ["--max-steps", max(1, stretches * work.steps)]
        command += ["--precision", "mixed_bfloat16"] if options.bfloat16 else []
    return min(timed(command) for _ in range(runs))


def time_millrace(options: argparse.Namespace, name: str) -> tuple[float, float]:
    """Examples a second, and peak megabytes."""
    short, stretches = run_millrace(options, name, 1), 4
    while run_millrace(options, name, stretches, runs=1).seconds < short.seconds + LEAST_SECONDS:
        stretches *= 4
    long = run_millrace(options, name, stretches)
    examples = PHOTO_COUNT if name == "photos" else TRAINING[name].steps * TRAINING[name].batch_size
    return (stretches - 1) * examples / (long.seconds - short.seconds), long.megabytes


def measure_peak(build: Path) -> float:
    """Operations a second in float32 with every core busy at once, which may lower their clock."""

    def start(core: int) -> "subprocess.Popen[str]":
        command = [str(build / "bench/kernels"), *"1 1 16 16 1 1 1".split()]
        pin = partial(os.sched_setaffinity, 0, {core})
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=pin)

    def finish(child: "subprocess.Popen[str]") -> float:
        *_, titles, figures = child.communicate()[0].splitlines()
        return 1e9 * float(figures.split()[titles.split().index("GFLOP/s")])

    return statistics.median(sum(map(finish, list(map(start, os.sched_getaffinity(0))))) for _ in range(9))


def spell(number: float) -> str:
    """With three significant digits."""
    decimals = 2 - math.floor(math.log10(number))
    return f"{round(number, decimals):,.{max(decimals, 0)}f}"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*titles: str) -> None:
    print_row(*titles)
    print_row(*["---"] * len(titles))


def choose_peers(options: argparse.Namespace) -> list[Peer]:
    return [BFLOAT16_PEER] if options.bfloat16 else USUAL_PEERS + (OTHER_PEERS if options.all_modes else [])


def compare_training(options: argparse.Namespace, name: str, peak: float) -> None:
    peers = USUAL_PEERS if name == "photos" else choose_peers(options)
    theirs = {peer.title: run_peer(peer.environment, name, peer.mode) for peer in peers}
    fastest = max(theirs, key=lambda title: theirs[title].number)
    rate, megabytes = time_millrace(options, name)
    share = start = ""
    if name != "photos":
        share = f"{rate * run_script('tf', 'operations.py', FILES / name / 'model.keras').number / peak:.0%}"
        quickest = min(run_peer(peer.environment, name, "first-step").seconds for peer in USUAL_PEERS)
        start = f"{run_millrace(options, name, 0).seconds:.3f} / {quickest:.1f}"
    print_row(
        f"`{name}`",
        spell(rate),
        f"{spell(theirs[fastest].number)} ({fastest})",
        f"{rate / theirs[fastest].number:.2f}x",
        share,
        f"{megabytes:,.0f} / {min(timing.megabytes for timing in theirs.values()):,.0f}",
        start,
    )


def compare_inference(build: Path, name: str) -> None:
    theirs = run_peer("torch", name, "predict", *INFERENCE_BATCHES).output.split()
    cells = []
    for size, their_rate in zip(INFERENCE_BATCHES, map(float, theirs)):
        cells += [timed([build / "bench/predict", FILES / name / "model.keras", size]).number, their_rate]
    print_row(f"`{name}`", *map(spell, cells))


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", type=Path, help="Millrace's build folder")
    parser.add_argument("workloads", nargs="*", help=f"default: {' '.join(TRAINING)} photos")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--all-modes", action="store_true", help="also XLA, JAX and torch.compile (slow)")
    modes.add_argument("--bfloat16", action="store_true", help="train in mixed precision, beside PyTorch's autocast")
    modes.add_argument("--inference", action="store_true", help="time prediction instead, beside PyTorch")
    options = parser.parse_intermixed_args()
    known = INFERENCE_WORKLOADS if options.inference else [*TRAINING] if options.bfloat16 else [*TRAINING, "photos"]
    options.workloads = options.workloads or known
    for name in set(options.workloads) - set(known):
        parser.error(f"there is no workload {name}; choose from {', '.join(known)}")
    for program in ("cli/millrace", "bench/predict" if options.inference else "bench/kernels"):
        if not (options.build / program).exists():
            parser.error(f"{options.build / program} is missing; build Millrace in that folder")
    for peer in USUAL_PEERS + choose_peers(options):
        if not (PEERS / peer.environment).exists():
            parser.error(f"{peer.title} is not in {PEERS}; run {HERE / 'install-peers'}")
    if options.bfloat16 and "bf16" not in Path("/proc/cpuinfo").read_text():
        parser.error("this processor has no bfloat16 instructions, so the comparison would mean nothing")
    return options


def main() -> None:
    options = read_options()
    for name in options.workloads:
        if not (FILES / name).exists():
            run_script("tf", "workloads.py", FILES, name)
    if options.inference:
        titles = [title for size in INFERENCE_BATCHES for title in (f"Batch of {size}, examples/s", "PyTorch")]
        print_heading("Workload", *titles)
        for name in options.workloads:
            compare_inference(options.build, name)
        return
    peak = measure_peak(options.build)
    print(f"The cores' measured peak is {spell(peak / 1e9)} GFLOP/s in float32.\n")
    print_heading(
        *("Workload", "Examples/s", "Fastest peer", "Ratio", "Share of the peak"),
        *("Peak MB / leanest peer's", "First step, s / quickest peer's"),
    )
    for name in options.workloads:
        compare_training(options, name, peak)


if __name__ == "__main__":
    main()
