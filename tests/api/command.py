"""The command's flags and JSON keys."""

import json
import re
import subprocess
from pathlib import Path

SAMPLES = Path(__file__).resolve().parents[1] / "compatibility"
MODEL, PHOTOS = SAMPLES / "format-1/photos.keras", SAMPLES / "inputs/photos"
CALLS = {
    "train": [MODEL, "--data", PHOTOS, "--validation-data", PHOTOS, "--device=cpu:0,cpu:1", "--stages=2", "--profile"],
    "evaluate": [MODEL, "--data", PHOTOS],
    "predict": [MODEL, "--data", PHOTOS],
    "export": None,
    "inspect": [SAMPLES / "format-1/photos"],
    "data": [PHOTOS],
    "bench": [MODEL, "--data", PHOTOS, "--seconds=0.001", "--repeats=2"],
    "devices": [],
}
NAMED_BY_THE_MODEL = {"profile", "outputs", "classes"}


def keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")
    elif isinstance(value, dict) and path.rpartition(".")[2] not in NAMED_BY_THE_MODEL:
        for key, member in value.items():
            yield f"{path}.{key}"
            yield from keys(member, f"{path}.{key}")


def command_promises(millrace):
    for name, words in CALLS.items():
        text = subprocess.check_output([millrace, name, "--help"], text=True)
        for flags in re.findall(r"^ +(-.*?)(?:  |$)", text, flags=re.M):
            yield from (f"flag {name} {flag}" for flag in re.findall(r"--[\w-]+", flags))
        if words is not None:
            result = json.loads(subprocess.check_output([millrace, name, *words, "--json", "--quiet"]))
            yield from (f"key {path}" for path in dict.fromkeys(keys(result, name)))
