"""Times replicas and stages beside one thread, and measures what recomputation saves.

Usage: scaling.py MILLRACE IMAGES, where IMAGES is any source of images with labels.
The two sides of a comparison run by turns. Times leave out start-up and compiling, and figures are medians.
"""

import json
import re
import statistics
import subprocess
import sys

MPIRUN = ["mpirun", "--allow-run-as-root", "-n", "2"]
CONVNET = "convnet --batch-size 128 --rescale 1/255 --max-steps 80"
STAGED = "resnet50 --image-size 64x64 --batch-size 16 --rescale 1/255 --accumulate 8 --max-steps 3"
RESNET = "resnet50 --image-size 224x224 --batch-size 32 --rescale 1/255 --max-steps 2"
ONE, TWO = " --threads 1", " --threads 2 --device cpu:0,cpu:1"


def train(flags: str, launcher: list[str]) -> tuple[float, float]:
    """Examples a second, and the MiB of activations."""
    command = [*launcher, sys.argv[1], "train", *flags.split(), "--data", sys.argv[2], "--json", "--log-level", "debug"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    result = json.loads(done.stdout)
    sizes = re.findall(r"needs ([\d.]+) MiB for activations", done.stderr)
    return result["examples"] / (result["compute_seconds"] + result["input_seconds"]), max(map(float, sizes))


def compare(title: str, base: str, flags: str, launcher: list[str], rounds: int) -> None:
    pairs = [(train(base, []), train(flags, launcher)) for _ in range(rounds)]
    before, after = (statistics.median(pair[side][0] for pair in pairs) for side in (0, 1))
    ratio = statistics.median(pair[1][0] / pair[0][0] for pair in pairs)
    memory = f"; activations {pairs[0][0][1]:.0f} to {pairs[0][1][1]:.0f} MiB" if "--recompute" in flags else ""
    print(f"{title}: {before:.1f} to {after:.1f} examples a second, {ratio:.2f}x{memory}", flush=True)


if __name__ == "__main__":
    compare("convnet, two ranks", CONVNET + ONE, CONVNET + ONE, MPIRUN, 11)
    compare("convnet, two replicas in a process", CONVNET + ONE, CONVNET + TWO, [], 11)
    compare("resnet50, two stages", STAGED + ONE, STAGED + TWO + " --stages 2", [], 5)
    compare("resnet50, recomputed", RESNET, RESNET + " --recompute", [], 1)
