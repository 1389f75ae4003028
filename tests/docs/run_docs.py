"""Compiles and runs the C, the millrace commands and the Python that the manual shows, on small files.

Usage: run_docs.py BUILD [PAGE...]
A block of Python is run if this interpreter has its modules. The blocks of a page share a folder.
"""

import gzip
import importlib.util
import json
import os
import random
import re
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(sys.argv[1]).resolve()
ENVIRONMENT = os.environ | {
    "PATH": f"{BUILD}/cli:{os.environ['PATH']}",
    "HF_HUB_OFFLINE": "1",
    "LD_LIBRARY_PATH": str(BUILD),
    "PKG_CONFIG_PATH": f"{BUILD}/meson-uninstalled",
}
SHORTCUTS = [
    (r"(\.max_steps = |\.epochs = |--max-steps |--epochs )\d+", r"\g<1>1"),
    (r"256, 256", "64, 64"),
    (r"224x224", "32x32"),
    (r"(mr_benchmark\(.*)\);", r"\1, .seconds = 0.01);"),
    (r"millrace bench", "millrace bench --seconds 0.01"),
    (r"(opencl|cuda):0(?!,)", "cpu"),
    (r"/usr/share/datasets/fashion-mnist", "."),
    (r"build/cli/millrace", "millrace"),
]
# A folder of the name wins over the hub.
TINY_MODELS = {
    "timm/resnet18.a1_in1k": "timm_resnet",
    "distilbert/distilbert-base-uncased": "bert_pretraining",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "llama_chat",
}
MAIN = """
int main(void)
{
    mr_context *mr = mr_context_new();
    mr_model *model = usual_model(mr);
    mr_estimator *estimator = mr_estimator_new(model);
    mr_symbol *x = mr_input(mr, MR_SHAPE(4));
    static float pixels[64 * 64 * 3];
    %s
    return mr_context_finish(mr);
}
"""
WRITE_MODELS = """
mr_train(mr_estimator_new(usual_model(mr), "trained-run"), photos, .max_steps = 1);
for (const char *const *name = MR_NAMES("model.keras", "model.h5", "base.keras", "pretrained.keras"); *name; name++)
    mr_model_save(model, *name);
mr_model_save(mr_resnet50(mr), "resnet50_weights_tf_dim_ordering_tf_kernels.h5");
"""


def run(command, folder):
    done = subprocess.run(command, shell=True, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{folder.name}: {command}\n{done.stdout}{done.stderr}")


def run_c(code, folder):
    (folder / "page.c").write_text(code)
    flags = f"-std=gnu11 -Wall -Wextra -Werror -Wno-unused -Wno-unused-parameter -I{shlex.quote(str(SOURCE))}"
    if re.search('#include "(core|data)/', code):
        flags += f" -D_GNU_SOURCE {shlex.quote(str(BUILD))}/libmillrace-internal.a -lgif -lm -pthread"
        flags += " $(pkg-config --print-requires-private millrace | cut -d ' ' -f 1 | xargs pkg-config --libs)"
    run(f"cc page.c -o page {flags} $(pkg-config --cflags --libs millrace) && ./page", folder)


def join_fragments(fragments):
    """Declarations come first. The statements of each fragment go in a block inside those of the last."""
    declarations, statements = [], []
    for code in fragments:
        declared = re.match(r"(?s).*^(\}|\};|#[^\n]*|[A-Z_]+\(\w+\))\n", code, flags=re.M)
        is_declaring = declared and re.search(r"^(static|typedef) ", code, flags=re.M)
        declarations.append(declared[0] if is_declaring else "")
        statements.append(code[len(declarations[-1]) :])
    if "*photos(" not in "".join(declarations):
        declarations.append("#define photos usual_photos\n")
    body = "".join("{" + code for code in statements) + "}" * len(statements)
    return '#include "tests/docs/setting.h"\n' + "".join(declarations) + MAIN % body


def write_image(path, label, is_mask=False):
    pixels = bytes(label if is_mask else value // 2 + 30 * label for value in random.randbytes(64 * 64 * 3))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(struct.pack("<2sI4xIIiiHH24x", b"BM", 54 + len(pixels), 54, 40, 64, 64, 1, 24) + pixels)


def write_inputs(folder):
    random.seed(1)
    for part in ["photos/train", "photos/test", "photos/held-out", "new-photos"]:
        for i in range(10):
            write_image(folder / part / "abcde"[i % 5] / f"{i}.bmp", i % 5)
    for part in ["images", "masks", "test/images", "test/masks", "new-images"]:
        for i in range(4):
            write_image(folder / part / f"{i}.bmp", i % 2, is_mask=part.endswith("masks"))
    for name in ["cat.jpg", "new-photo.jpg"]:
        write_image(folder / name, 0)
    for part in ["train", "t10k"]:
        images = struct.pack(">4I", 0x803, 10, 28, 28) + random.randbytes(10 * 28 * 28)
        (folder / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (folder / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(struct.pack(">2I", 0x801, 10) + bytes(range(10))))
    (folder / "reviews.csv").write_text("review,stars\nA fine film,5\nToo long,2\n")
    (folder / "prices.csv").write_text("größe,label\n1,2\n", encoding="windows-1252")
    (folder / "labelled.csv").write_text("text,label\nA fine film,good\nToo long,bad\n")
    people = "".join(f"P{i},{i % 7 or ''},{'ab'[i % 2]},{i % 2},{'ny'[i % 2]}\n" for i in range(40))
    days = "".join(f"2024-{1 + i // 28:02}-{1 + i % 28:02},{i % 9}.5\n" for i in range(280))
    for name in ["titanic.csv", "passengers.csv"]:
        (folder / name).write_text("name,age,deck,survived,alive\n" + people)
    for name in ["weather.csv", "recent.csv"]:
        (folder / name).write_text("Date,Temp\n" + days)
    turns = [{"role": "user", "content": "Rain"}, {"role": "assistant", "content": "The old mill"}]
    (folder / "chats.jsonl").write_text(json.dumps({"messages": turns}))
    for name, case in TINY_MODELS.items():
        shutil.copytree(SOURCE / "tests/formats/hub/cases" / case, folder / name)
    run_c(join_fragments([WRITE_MODELS]), folder)


def reset_model_dirs(code, folder):
    """Code that trains in `run` starts afresh, and any other finds a trained model there."""
    for name in ["run", "old-run"]:
        shutil.rmtree(folder / name, ignore_errors=True)
        if not re.search(rf'(--model-dir |model_dir = "){name}', code):
            shutil.copytree(folder / "trained-run", folder / name)


def run_block(language, code, folder):
    """Returns whether there was something to run."""
    reset_model_dirs(code, folder)
    if language == "c":
        run_c(code, folder)
        return True
    if language == "python":
        if not all(importlib.util.find_spec(name) for name in re.findall(r"^import (\w+)", code, flags=re.M)):
            return False
        run(f"{shlex.quote(sys.executable)} -c {shlex.quote(code)}", folder)
        return True
    commands = [] if code.startswith("cd ") else re.findall(r"^millrace .*", code.replace("\\\n", ""), flags=re.M)
    for command in commands:
        run(command, folder)
    return bool(commands)


def run_page(page, inputs):
    text = page.read_text()
    for pattern, replacement in SHORTCUTS:
        text = re.sub(pattern, replacement, text)
    blocks = re.findall(r"^```(c|sh|python)\n(.*?)^```", text, flags=re.M | re.S)
    folder = inputs.with_name(page.name)
    shutil.copytree(inputs, folder, copy_function=os.link, ignore=shutil.ignore_patterns("page*"))
    fragments = [code for language, code in blocks if language == "c" and "int main(" not in code]
    count = sum(run_block(language, code, folder) for language, code in blocks if code not in fragments)
    if fragments:
        run_block("c", join_fragments(fragments), folder)
    shutil.rmtree(folder)
    return count + len(fragments)


def check_links(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        linked = page.parent / target if target else page
        headings = re.findall(r"^#+ (.*)", linked.read_text(), flags=re.M) if anchor else []
        anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        if not linked.exists() or (anchor and anchor not in anchors):
            sys.exit(f"{page.name}: the link to {target}#{anchor} leads nowhere")


def main():
    pages = [Path(name) for name in sys.argv[2:]] or sorted([*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")])
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch) / "inputs"
        write_inputs(inputs)
        for page in pages:
            check_links(page)
            print(f"{page.name}: ran {run_page(page, inputs)} blocks", flush=True)


main()
