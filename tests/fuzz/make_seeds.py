"""Writes the small sound inputs in seeds/ that fuzzing starts from. Needs NumPy and h5py.

Usage: make_seeds.py MILLRACE, the command, which makes the checkpoints whose descriptions become seeds.
"""

import gzip
import io
import json
import math
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import h5py
import numpy

HERE = Path(__file__).parent
KERAS_CASES = HERE.parent / "formats/keras_cases"
IMAGE_CASES = HERE.parent / "data/images/format_cases"
HUB_CASES = HERE.parent / "formats/hub/cases"


def bmp(bits, height=3, masks=(), is_old=False):
    width = 5
    palette = bytes(range((3 if is_old else 4) << bits)) if bits <= 4 else bytes(8 if bits == 8 else 0)
    if is_old:
        header = struct.pack("<IHHHH", 12, width, height, 1, bits)
    else:
        header = struct.pack("<IiiHHI20x", 40, width, height, 1, bits, 3 if masks else 0)
    header += struct.pack(f"<{len(masks)}I", *masks) + palette
    pixels = bytes([1, 0]) * ((width * bits + 31) // 32 * 2 * abs(height))
    return b"BM" + struct.pack("<III", 14 + len(header + pixels), 0, 14 + len(header)) + header + pixels


def exif(mark, order, kind):
    value = struct.pack(order + ("I" if kind == 4 else "H2x"), 6)
    return mark + struct.pack(order + "HIHHHIIHHI", 42, 8, 2, 0x100, 4, 1, 640, 0x112, kind, 1) + value


def idx(code, value_bytes, *shape):
    return struct.pack(f">2xBB{len(shape)}I", code, len(shape), *shape) + bytes(range(value_bytes * numpy.prod(shape)))


def npy(dtype, shape, order="C", version=(1, 0)):
    out = io.BytesIO()
    values = numpy.arange(numpy.prod(shape)).astype(dtype).reshape(shape, order=order)
    numpy.lib.format.write_array(out, values, version)
    return out.getvalue()


def field(number, payload):
    return bytes([number << 3 | 2, len(payload)]) + payload


def record(image_key, label_key=None):
    """The target fills in the checksums."""
    features = field(1, field(1, image_key) + field(2, field(1, field(1, b"pixels"))))
    if label_key:
        features += field(1, field(1, label_key) + field(2, field(3, field(1, b"\x07"))))
    example = field(1, features)
    return struct.pack("<Q4x", len(example)) + example + bytes(4)


def cursor(pipeline, epoch, slot):
    return struct.pack("<B16xQQ16x", pipeline, epoch, slot)


def images(*names):
    return {Path(name).stem: (IMAGE_CASES / name).read_bytes() for name in names}


def steps(*entries):
    return {"version": 1, "steps": [{"stage": stage, **options} for stage, options in entries]}


SEEDS = {
    "bmp": {
        **{f"{bits}-bits": bmp(bits) for bits in (1, 4, 8, 16, 24, 32)},
        "top-first": bmp(24, -3),
        "masks": bmp(16, masks=(0xF800, 0x7E0, 0x1F)),
        "old": bmp(4, is_old=True),
    },
    "webp": images("lossy-alpha.webp", "lossless.webp", "turned.webp", "animation-inset.webp"),
    "tiff": images("palette.tif", "grey-12.tif", "cmyk.tif", "ycbcr.tif", "tiled-planes.tif", "with-preview.tif"),
    "exif": {"little": exif(b"II", "<", 3), "big": exif(b"MM", ">", 4)},
    "idx": {
        "images": idx(8, 1, 3, 2, 2),
        "labels": idx(12, 4, 3),
        "doubles": idx(14, 8, 2, 1, 2, 3),
        "gzip": gzip.compress(idx(8, 1, 3, 2, 2), mtime=0),
    },
    "npy": {
        "floats": npy("<f4", (3, 2)),
        "big-endian": npy(">i2", (4,)),
        "fortran": npy("u1", (2, 3, 2), "F"),
        "version-2": npy("?", (2, 2), version=(2, 0)),
    },
    "tfrecord": {
        "labelled": record(b"image/encoded", b"image/class/label") + record(b"image", b"label"),
        "unlabelled": record(b"image"),
    },
    "table": {
        "numbers": b'x1,x2,label\n1,2.5e1,0\n-3,"1,000.5",1\ntrue,.5,2\n',
        "semicolons": "\ufeffReport\r\n\r\nx;Größe;target\r\n1,5;1.000;0,25\r\n−2;1\u00a0000;3\r\n".encode(),
        "text": b'text\tlabel\n"a ""fine""\nfilm"\tGood\ncafe\tgood\nbad\t1\n',
        "declared": b"word,text,label\n1,caf\xe9,\x80\n",
        "bare-quotes": b'text,label\n"no,x\n"so" so,y\nok",x\n"a,\nb",y\ntext,label\n',
        "totals": b"Title\nx,y,target\n1.5,2,3\n4,5,NA\n1,1,1\nTotal,8,4\n2,2,2\n8.5,10,6\nSource: none\n",
        "utf-16": "sentence|class\n😀 wow|é\nno|e\n".encode("utf-16"),
        "chosen-columns": b"a,b,text,y\n1,2,one,p\n3,4,two,q\n",
    },
    "columns": {
        "mixed": "0age,town,paid,label\n10,Oslo,$1.50,a\n,KÖLN,(2),b\n30,7.0,3%,\n".encode(),
        "dates": b'0day,at,label\n1/31/24,6:30 PM,1\n"Mon, 5 Feb 2024",18:00:01.5Z,2\n2024-03,,3\n',
        "json": b'1{"a":{"b":[1,2.5]},"c":"x","label":true}\n{"a":{"b":[3]},"c":"y","label":false}\n',
        "spaces": b'21  2.5\t"a b"\n0  ?\tc\n1 4 c\n',
        "series": b"<shop,day,target\na,2024-01-03,1\nb,2024-01-01,\na,2024-01-01,2\na,2024-01-02,4\n",
    },
    "list": {
        "header": b'path,label\n./a.png,cat\n"b, c.jpg",Dog\nd\\e.png,dog\n',
        "bare": b"a.png\t1\nb.png\t0\n",
        "utf-16": "file\nñ.png\n".encode("utf-16"),
        "chosen-label": b"y;image\n1;a.png\n2;b.png\nN/A;c.png\n",
    },
    "catalog": {"unchanged": bytes(3)},
    "cursor": {f"pipeline-{bits}": cursor(bits, bits >> 6 & 1, 9) for bits in (0, 3, 14, 57, 130, 223, 254)},
    "program_cache": {"binary": b"a compiled kernel"},
    "preprocessing": {
        "image": steps(
            ("decode_image", {"channels": 3}),
            ("resize", {"height": 6, "width": 4, "interpolation": "bilinear", "fit": "pad", "antialias": True}),
            ("crop", {"height": 3, "width": 3}),
            ("rescale", {"scale": 0.5, "offset": -1}),
            ("normalize", {"mean": [1, 2, 3], "deviation": [2, 2, 2]}),
        ),
        "convention": steps(
            ("decode_image", {"channels": 3}),
            ("resize", {"height": 2, "width": 9, "interpolation": "lanczos3", "fit": "crop", "antialias": False}),
            ("normalize", {"convention": "caffe"}),
        ),
        "text": steps(
            ("table", {"features": [], "text": "text", "label": "label"}),
            ("tokenize", {"length": 4, "vocabulary": ["", "[UNK]", "the", "cat"]}),
            ("pad_sequences", {"length": 6, "pad_end": True, "truncate_end": False, "value": 0}),
        ),
        "numbers": steps(
            ("table", {"features": ["b", "a"], "label": "label"}),
            ("cast", {"dtype": "int32"}),
            ("reshape", {"shape": "2x1"}),
            ("rename", {"new_name": "inputs/pair"}),
        ),
    },
}


def keras_config(path):
    if path.suffix == ".keras":
        return json.loads(zipfile.ZipFile(path).read("config.json"))
    with h5py.File(path) as file:
        config = json.loads(file.attrs["model_config"])
        return config | {"compile_config": json.loads(file.attrs.get("training_config", "null"))}


def description(command, model):
    with tempfile.TemporaryDirectory() as folder:
        train = [command, "train", model, "--data", model.with_name("data.h5"), "--model-dir", folder, "--steps", "1"]
        subprocess.run(train, check=True, capture_output=True)
        with h5py.File(min(Path(folder).glob("*.h5"))) as file:
            contents = json.loads(file["contents"][()])
    return {key: contents[key] for key in ("architecture", "training")}


def safetensors(*tensors, **more):
    """Each tensor is a type, its size and a shape. The target puts the header's length before it."""
    header, end = {}, 0
    for index, (dtype, size, shape) in enumerate(tensors):
        begin, end = end, end + size * math.prod(shape)
        header[f"t{index}"] = {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}
    return json.dumps(more | header).encode() + b"\n" + bytes(end)


def with_length(seed):
    return struct.pack("<Q", seed.index(b"\n") + 1) + seed


SEEDS["safetensors"] = {
    "floats": safetensors(("F32", 4, [2, 3]), ("BF16", 2, [3]), ("F16", 2, [1, 1, 2]), __metadata__={"format": "pt"}),
    "odd": safetensors(("I64", 8, []), ("F32", 4, [0, 5]), ("F8_E4M3", 1, [2]), ("BOOL", 1, [1])),
    "whole": with_length(safetensors(("F32", 4, [2]))),
}
SEEDS["pretrained"] = {path.parent.name: json.loads(path.read_text()) for path in HUB_CASES.glob("*/config.json")}


MODELS = """
    dictionary_ends_k3zip layers_as_activations_k2h5 lstm_options_k2h5 masks_through_merges_k3zip merge_layers_k2h5
    metrics_for_each_output_k2h5 nadam_precision_recall_auc_k3zip nested_twice_k2zip nested_model_last_k3zip
    squeeze_and_excite_k2h5 unknown_image_size_k2zip amsgrad_cosine_restarts_k2zip legacy_amsgrad_piecewise_k2h5
""".split()


def main():
    models = {name: next((KERAS_CASES / name).glob("model.*")) for name in MODELS}
    SEEDS["keras"] = {name: keras_config(model) for name, model in models.items()}
    SEEDS["description"] = {name: description(sys.argv[1], model) for name, model in models.items()}
    for target, seeds in SEEDS.items():
        folder = HERE / "seeds" / target
        folder.mkdir(parents=True, exist_ok=True)
        for name, seed in seeds.items():
            is_bytes = isinstance(seed, bytes)
            (folder / name).write_bytes(seed if is_bytes else json.dumps(seed, separators=(",", ":")).encode())


main()
