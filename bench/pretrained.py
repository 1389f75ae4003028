"""Times pretrained models beside transformers and llama.cpp in one run, and prints a table in Markdown.

Run `install-peers hub llama` first. The two models are downloaded unless they are in the cache. Examples:
    pretrained.py build
    pretrained.py build generate
"""

import argparse
import csv
import json
import os
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path

from compare import FILES, PEERS, Timing, print_heading, print_row, run_script, spell, timed

ENCODER, LANGUAGE_MODEL = "distilbert/distilbert-base-uncased", "HuggingFaceTB/SmolLM2-135M-Instruct"
# The model, the batch, its length and LoRA's rank.
FINE_TUNING = {"distilbert": (ENCODER, 16, 128, 0), "lora": (LANGUAGE_MODEL, 4, 256, 8)}
SHORT_STEPS, LONG_STEPS = 2, 10
PROMPT, NEW_TOKENS = "The old mill by the river", 128
FOLDER = FILES / "pretrained"


def write_texts(path: Path, rows: int, words: int) -> Path:
    """Rows of the manual's words, in stretches that start at random."""
    manual = " ".join(page.read_text() for page in sorted(Path(__file__).parents[1].glob("docs/*.md"))).split()
    draw = random.Random(0)
    with path.open("w", newline="") as file:
        starts = (draw.randrange(len(manual) - words) for _ in range(rows))
        csv.writer(file).writerows([("text", "label"), *((" ".join(manual[i : i + words]), i % 2) for i in starts)])
    return path


def run_transformers(*arguments: object) -> Timing:
    return run_script("hub", "peer_transformers.py", *arguments)


def report(title: str, ours: float, peer: str, theirs: float, megabytes: tuple[float, float] | None = None) -> None:
    memory = f"{megabytes[0]:,.0f} / {megabytes[1]:,.0f} = {megabytes[0] / megabytes[1]:.0%}" if megabytes else ""
    print_row(title, spell(ours), f"{spell(theirs)} ({peer})", f"{ours / theirs:.2f}x", memory)


def compare_fine_tuning(millrace: Path, name: str) -> None:
    model, batch, length, rank = FINE_TUNING[name]
    texts = write_texts(FOLDER / f"{name}.csv", batch * LONG_STEPS, length)
    theirs = run_transformers("train", model, texts, batch, length, rank)
    command: list[object] = [millrace, "train", model, "--data", texts, "--batch-size", batch, "--quiet"]
    command += ["--sequence-length", length, *(["--lora", rank] if rank else [])]
    short, long = (min(timed([*command, "--max-steps", n]) for _ in range(2)) for n in (SHORT_STEPS, LONG_STEPS))
    rate = (LONG_STEPS - SHORT_STEPS) * batch * length / (long.seconds - short.seconds)
    report(f"`{name}`, tokens/s", rate, "transformers", theirs.number, (long.megabytes, theirs.megabytes))


def time_transformers(dtype: str) -> float:
    return run_transformers("generate", LANGUAGE_MODEL, PROMPT, NEW_TOKENS, dtype).number


def time_llama_cpp() -> float:
    gguf = FOLDER / "model.gguf"
    if not gguf.exists():
        run_script("llama", "write_gguf.py", run_transformers("locate", LANGUAGE_MODEL).output.strip(), gguf)
    command = [PEERS / "llama/bin/llama-bench", "-m", gguf, "-p", 0, "-n", NEW_TOKENS, "-r", 3, "-o", "json"]
    return max(json.loads(timed([*command, "-t", len(os.sched_getaffinity(0))]).output)[0]["samples_ts"])


def compare_generation(millrace: Path) -> None:
    command: list[object] = [millrace, "generate", LANGUAGE_MODEL, "--prompt", PROMPT, "--json", "--max-new-tokens"]
    peers: dict[str, Callable[[], float]] = {
        "transformers, float32": partial(time_transformers, "float32"),
        "transformers, bfloat16": partial(time_transformers, "bfloat16"),
        "llama.cpp, float16": time_llama_cpp,
    }
    for title, time_peer in peers.items():  # beside each in turn, since the memory's speed drifts
        theirs = time_peer()
        runs = [json.loads(timed([*command, NEW_TOKENS]).output) for _ in range(5)]
        rate = max((len(run["token_ids"]) - 1) / run["token_seconds"] for run in runs)
        report("`generate`, tokens/s", rate, title, theirs)
    first = min(timed([*command, 1], HF_HUB_OFFLINE="1").seconds for _ in range(3))
    print_row("From launch to the first token, s", f"{first:.2f}", "", "", "")


def compare_tokenizing(millrace: Path, model: str) -> None:
    texts = write_texts(FOLDER / "tokenize.csv", 20000, 100)
    ours = timed([millrace.parents[1] / "bench/tokenize", model, texts]).number
    theirs = run_transformers("tokenize", model, texts).number
    report(f"`tokenize` for {model.split('/')[1]}, MB/s on a core", ours, "transformers", theirs)


def main() -> None:
    known = [*FINE_TUNING, "generate", "tokenize"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", type=Path, help="Millrace's build folder")
    parser.add_argument("workloads", nargs="*", help=f"default: {' '.join(known)}")
    options = parser.parse_args()
    for name in set(options.workloads) - set(known):
        parser.error(f"there is no workload {name}; choose from {', '.join(known)}")
    FOLDER.mkdir(parents=True, exist_ok=True)
    millrace = options.build / "cli/millrace"
    print_heading("Workload", "Millrace", "Peer", "Ratio", "Peak MB / the peer's")
    for name in options.workloads or known:
        if name in FINE_TUNING:
            compare_fine_tuning(millrace, name)
        elif name == "generate":
            compare_generation(millrace)
        else:
            for model in (ENCODER, LANGUAGE_MODEL):
                compare_tokenizing(millrace, model)


if __name__ == "__main__":
    main()
