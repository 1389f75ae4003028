"""Writes the cases for `millrace data` into data_cases/. The rules are in docs/input-formats.md.

Needs TensorFlow, Keras, Pillow, h5py, numpy and cjpeg. Expected pixels come from
TensorFlow (PNG, resizing), Keras (cropping) and Pillow (JPEG, BMP, GIF, orientation, grey).
"""
import argparse
import gzip
import io
import json
import shutil
import struct
import subprocess
import tempfile
import zlib
from pathlib import Path

import h5py
import keras
import numpy as np
import tensorflow as tf
from PIL import Image, ImageCms, ImageOps

# ---- Input files ----

PNG_TYPES = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
HTML = b"<!DOCTYPE html>\n<html><body><h1>403 Forbidden</h1></body></html>\n"
HEIC = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + b"\0\0\0\x48mdat" + bytes(64)
APPLE_DOUBLE = b"\0\x05\x16\x07\0\x02\0\0" + bytes(74)


def picture(rng, h, w, channels=3):
    """Waves, grain and one sharp block: no symmetry, and no two channels alike."""
    rows, cols = np.mgrid[:h, :w][..., None]
    fy, fx, phase = rng.uniform(-0.6, 0.6, (3, channels))
    pixels = 128 + 85 * np.sin(fy * rows + fx * cols + 5 * phase) + rng.normal(0, 14, (h, w, channels))
    pixels[h // 5:h // 2, w // 6:w // 2] = rng.permutation([250, 5, 190, 60][:channels])
    return pixels.clip(0, 255).astype(np.uint8)


def encode(pixels, kind="PNG", mode=None, **options):
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    out = io.BytesIO()
    (image.convert(mode) if mode else image).save(out, kind, **options)
    return out.getvalue()


def png_chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png_file(h, w, colour, depth, interlaced, chunks, rows):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", w, h, depth, colour, 0, 0, interlaced))
    return b"\x89PNG\r\n\x1a\n" + header + chunks + png_chunk(b"IDAT", zlib.compress(rows)) + png_chunk(b"IEND", b"")


def random_png(rng, h, w, colour, depth, interlaced=False, trns=False, chunks=b""):
    """Random samples in any colour type and bit depth, most of which Pillow cannot write."""
    samples = rng.integers(0, 1 << depth, (h, w, {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour]))
    if colour == 3:
        chunks += png_chunk(b"PLTE", rng.bytes(3 << depth))
    if trns:  # alphas for half of the palette, or the first pixel's value as the clear colour
        chunks += png_chunk(b"tRNS", rng.bytes(1 << depth - 1) if colour == 3 else samples[0, 0].astype(">u2").tobytes())
    rows = b""
    for top, left, down, across in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        for row in samples[top::down, left::across]:
            bits = row.reshape(-1, 1) >> np.arange(depth)[::-1] & 1
            rows += b"\0" + np.packbits(bits).tobytes() if row.size else b""
    return png_file(h, w, colour, depth, interlaced, chunks, rows)


def every_png(rng, h, w, depths, chunks=b""):
    """Each colour type at the given depths, plain and interlaced, with and without tRNS."""
    return {f"type{colour}/{depth}bit{'-adam7' * interlaced}{'-trns' * trns}.png":
            random_png(rng, h, w, colour, depth, interlaced, trns, chunks)
            for colour in PNG_TYPES for depth in PNG_TYPES[colour] if depth in depths
            for interlaced in (0, 1) for trns in range(2 if colour < 4 else 1)}


def jpeg(pixels, options=""):
    command = ["cjpeg", "-quality", "90", *options.split()]
    return subprocess.run(command, input=encode(pixels, "PPM"), capture_output=True, check=True).stdout


def ink_jpeg(inks, ycck=False, **options):
    """An Adobe CMYK or YCCK JPEG of four planes of ink amounts."""
    if ycck:  # Pillow inverts what it is given, so hand it the inverse of the planes to store
        ycc = np.asarray(Image.fromarray(inks[..., :3].copy()).convert("YCbCr"))
        inks = np.dstack([255 - ycc, inks[..., 3]])
    out = io.BytesIO()
    Image.frombytes("CMYK", inks.shape[1::-1], inks.tobytes()).save(out, "JPEG", quality=90, **options)
    data = bytearray(out.getvalue())
    data[data.index(b"Adobe") + 11] = 2 if ycck else 0
    return bytes(data)


def with_segment(data, marker, body):
    """Puts a segment first in a JPEG, after the JFIF segment if there is one."""
    at = 20 if data[6:10] == b"JFIF" else 2
    return data[:at] + struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body + data[at:]


def exif(orientation, order, thumbnail=b""):
    """EXIF in byte order '<' or '>'. A thumbnail gets a different orientation of its own."""
    def entry(tag, kind, count, layout, value):
        return struct.pack(order + "HHI" + layout, tag, kind, count, value)

    def directory(entries, following):
        return struct.pack(order + "H", len(entries)) + b"".join(entries) + struct.pack(order + "I", following)

    data = {"<": b"II", ">": b"MM"}[order] + struct.pack(order + "HI", 42, 8)
    data += directory([entry(0x10F, 2, 4, "4s", b"Cam"), entry(0x112, 3, 1, "H2x", orientation)], 38 if thumbnail else 0)
    if thumbnail:
        data += directory([entry(0x112, 3, 1, "H2x", orientation % 8 + 1), entry(0x201, 4, 1, "I", 80),
                           entry(0x202, 4, 1, "I", len(thumbnail))], 0) + thumbnail
    return data


def with_exif(data, orientation, order, thumbnail=b""):
    return with_segment(data, 0xE1, b"Exif\0\0" + exif(orientation, order, thumbnail))


def random_bmp(rng, h, w, bits, top_down=False):
    palette = b"".join(rng.bytes(3) + b"\0" for _ in range(1 << bits if bits <= 8 else 0))
    rows = rng.bytes((w * bits + 31) // 32 * 4 * h)
    start = 54 + len(palette)
    return (struct.pack("<2sI4xI", b"BM", start + len(rows), start)
            + struct.pack("<IiiHHII16x", 40, w, -h if top_down else h, 1, bits, 0, len(rows)) + palette + rows)


def npz(save=np.savez, **arrays):
    out = io.BytesIO()
    save(out, **arrays)
    return out.getvalue()


def hdf5(x, storage=None, **others):
    out = io.BytesIO()
    with h5py.File(out, "w", libver="earliest") as file:
        file.create_dataset("x", data=x, **storage or {})
        file.update({name: value for name, value in others.items() if value is not None})
    return out.getvalue()


def idx(array):
    return struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


def gz(data):
    return gzip.compress(data, mtime=0)


def tfrecord(images, labels, image_key, label_key):
    with tempfile.NamedTemporaryFile() as file:
        with tf.io.TFRecordWriter(file.name) as writer:
            for image, label in zip(images, labels):
                example = tf.train.Example()
                feature = example.features.feature
                feature[image_key].bytes_list.value.append(image)
                feature[label_key].int64_list.value.append(label)
                feature["image/format"].bytes_list.value.append(b"jpeg")
                feature["image/object/bbox/xmin"].float_list.value.extend([0.25, 0.5])
                writer.write(example.SerializeToString(deterministic=True))
        return Path(file.name).read_bytes()


# ---- Expected values ----

FLAGS = argparse.ArgumentParser()
FLAGS.add_argument("--image-size", type=lambda text: tuple(map(int, text.split("x"))))
FLAGS.add_argument("--interpolation", default="bilinear")
FLAGS.add_argument("--antialias", action="store_true")
FLAGS.add_argument("--fit", default="stretch")
FLAGS.add_argument("--channels", type=int, default=3)
FLAGS.add_argument("--rescale", type=float, default=1)
FLAGS.add_argument("--skip-bad", action="store_true")


def decode(data, channels):
    image = Image.open(io.BytesIO(data))
    if image.format == "PNG":  # Pillow clips 16-bit grey and misses some tRNS colours
        orientation = image.getexif().get(0x112, 1)
        count = 4 if image.has_transparency_data else 3  # TensorFlow adds a wrong alpha below 8 bits
        image = Image.fromarray(np.rint(tf.io.decode_png(data, count, tf.uint16).numpy() / 257).astype(np.uint8))
        image.getexif()[0x112] = orientation
    image = ImageOps.exif_transpose(image).convert("RGBA")
    return np.asarray(image.convert("L"))[..., None] if channels == 1 else np.asarray(image)[..., :channels]


def transform(pixels, flags):
    size, method = flags.image_size, flags.interpolation
    pixels = pixels.astype(np.float32)
    if size and flags.fit == "pad":
        pixels = tf.image.resize_with_pad(pixels, *size, method, flags.antialias)
    elif size and flags.fit == "crop":
        pixels = keras.ops.image.resize(pixels, size, method, flags.antialias, crop_to_aspect_ratio=True)
    elif size:
        pixels = tf.image.resize(pixels, size, method, antialias=flags.antialias)
    return np.asarray(pixels) * np.float32(flags.rescale)


class Cases:
    """Writes case folders under `root`. `files` always maps relative paths to bytes."""

    def __init__(self, root):
        self.root = root
        shutil.rmtree(root, ignore_errors=True)

    def write(self, name, about, source, files, flags="", tier="core", **fields):
        case = {"about": about, "tier": tier, "source": source, "flags": flags.split(), **fields}
        text = json.dumps(case, indent=2, ensure_ascii=False) + "\n"
        for path, data in {**files, "case.json": text.encode()}.items():
            path = self.root / name / path
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)

    def arrays(self, name, about, source, files, x, y=None, flags="", tolerance=0, classes=None, **fields):
        """`x` holds the samples before resizing; `y` holds integers or class names."""
        x = np.stack([transform(sample, FLAGS.parse_args(flags.split())) for sample in x])
        if np.array_equal(x, x.clip(0, 255).round()):
            x = x.astype(np.uint8)
        if y is not None and isinstance(y[0], str):
            classes = sorted(set(classes or y), key=str.encode)
            y, classes = [classes.index(label) for label in y], np.array(classes, h5py.string_dtype())
        y = None if y is None else np.ravel(y).astype(np.int64)
        expected = hdf5(x, {"compression": "gzip", "shuffle": True, "chunks": x.shape}, y=y, classes=classes)
        self.write(name, about, source, {**files, "expected.h5": expected}, flags, tolerance=tolerance, **fields)

    def images(self, name, about, source, files, images, y=None, flags="", tolerance=0, **fields):
        x = [decode(data, FLAGS.parse_args(flags.split()).channels) for data in images]
        self.arrays(name, about, source, files, x, y, flags, tolerance, **fields)

    def folder(self, name, about, images, flags="", tolerance=0, others=None, **fields):
        """`others` are files in the same tree that give no sample."""
        paths = sorted(images, key=str.encode)
        files = {"images/" + path: data for path, data in {**images, **(others or {})}.items()}
        self.images(name, about, "images", files, [images[path] for path in paths],
                    [path.split("/")[0] for path in paths], flags, tolerance, **fields)

    def listing(self, name, about, source, text, rows, flags="", tolerance=0, others=None, **fields):
        """`rows` are the (path, image, label) that the list `text` must yield, in order."""
        files = {source: text, **{path: data for path, data, _ in rows}, **(others or {})}
        self.images(name, about, source, files, [row[1] for row in rows], [row[2] for row in rows],
                    flags, tolerance, **fields)


# ---- The cases ----

def decoding_cases(cases, rng):
    def pic(channels=3):
        return picture(rng, 19, 27, channels)

    cases.folder("png-types", "Every PNG type up to 8 bits at an odd width; alpha and tRNS are dropped",
                 every_png(rng, 7, 11, (1, 2, 4, 8)))
    cases.folder("png-16-bit-grey", "16-bit grey is scaled, not clipped to white", {
        "scan/plain.png": random_png(rng, 9, 13, 0, 16), "scan/adam7.png": random_png(rng, 9, 13, 0, 16, True),
        "scan/alpha.png": random_png(rng, 9, 13, 4, 16)}, "--channels 1", 1)
    cases.folder("channels-1", "Colour, palette, alpha and grey images as one channel; gAMA changes nothing", {
        "a/rgb.png": encode(pic()), "a/rgba.png": encode(pic(4)), "a/palette.png": encode(pic(), mode="P"),
        "a/gamma.png": random_png(rng, 19, 27, 2, 8, chunks=png_chunk(b"gAMA", struct.pack(">I", 45455))),
        "b/colour.jpg": jpeg(pic() // 2 + 64), "b/grey.jpg": jpeg(pic(1))}, "--channels 1", 1)
    cases.folder("channels-4", "Four channels: alpha kept unmultiplied, 255 where the file has none", {
        "a/rgba.png": encode(pic(4)), "a/grey-alpha.png": encode(pic(2)), "a/trns.png": random_png(rng, 19, 27, 3, 4, trns=True),
        "b/rgb.png": encode(pic()), "b/colour.jpg": jpeg(pic()), "b/grey.jpg": jpeg(pic(1))}, "--channels 4", 1)

    encodings = {"444": "-sample 1x1", "422": "-sample 2x1", "420": "-sample 2x2", "440": "-sample 1x2",
                 "411": "-sample 4x1", "grey": "-grayscale", "rgb": "-rgb", "restart": "-restart 1B", "optimised": "-optimize"}
    cases.folder("jpeg-encodings", "Baseline and progressive JPEG in each chroma sampling, grey, RGB, restart markers", {
        f"{scan}/{name}.jpg": jpeg(pic(), f"{options} -{scan}")
        for scan in ("baseline", "progressive") for name, options in encodings.items()}, tolerance=1)
    cases.folder("jpeg-cmyk", "Adobe CMYK and YCCK become RGB", {
        "print/cmyk.jpg": ink_jpeg(pic(4)), "print/ycck.jpg": ink_jpeg(pic(4), ycck=True)}, tolerance=1)
    turned = {f"{name}/{n}.jpg": with_exif(jpeg(pic() if n < 5 else picture(rng, 27, 19)), n, order)
              for name, order in (("intel", "<"), ("motorola", ">")) for n in range(1, 9)}
    turned["other/out-of-range.jpg"] = with_exif(jpeg(pic()), 0, "<")
    turned["other/6.png"] = random_png(rng, 27, 19, 2, 8, chunks=png_chunk(b"eXIf", exif(6, ">")))
    cases.folder("exif-orientations", "The 8 orientations in both byte orders, a value of 0, and PNG eXIf", turned, tolerance=1)
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    profile[24:36] = struct.pack(">6H", 2020, 1, 1, 0, 0, 0)  # a fixed date keeps the output repeatable
    cases.folder("jpeg-extra-bytes", "Trailing bytes, stray bytes before the end marker, a thumbnail, a comment, ICC", {
        "a/trailing.jpg": jpeg(pic()) + rng.bytes(300), "a/two-images.jpg": jpeg(pic()) + jpeg(picture(rng, 8, 8)),
        "a/stray.jpg": jpeg(pic())[:-2] + bytes(40) + b"\xff\xd9",
        "b/thumbnail.jpg": with_exif(jpeg(pic()), 1, "<", jpeg(picture(rng, 6, 8))),
        "b/comment.jpg": with_segment(jpeg(pic()), 0xFE, b"holds an end marker \xff\xd9 as text"),
        "b/profile.jpg": encode(pic(), "JPEG", icc_profile=bytes(profile))}, tolerance=1)
    photo = with_exif(jpeg(picture(rng, 96, 144)), 6, ">")
    cases.images("single-image", "One file, no labels: decoded at full size, turned, cropped, resized, rescaled",
                 "photo.jpg", {"photo.jpg": photo}, [photo], None, "--image-size 16x16 --fit crop --rescale 0.003921569", 0.004)

    cases.folder("bmp", "BMP of 1, 4, 8, 24 and 32 bits, with padded rows, stored from the bottom or the top", {
        f"{name}/{bits}.bmp": random_bmp(rng, 7, 13, bits, name == "top-down")
        for name in ("bottom-up", "top-down") for bits in (1, 4, 8, 24, 32)}, tier="extended")
    cases.folder("gif", "GIF: plain, interlaced, two colours, transparent, and the first frame of an animation", {
        "a/plain.gif": encode(pic(), "GIF", interlace=False), "a/interlaced.gif": encode(pic(), "GIF", interlace=True),
        "a/two-colours.gif": encode(pic(), "GIF", "1"), "b/transparent.gif": encode(pic(1) | 63, "GIF", transparency=191),
        "b/animated.gif": encode(pic(), "GIF", save_all=True, append_images=[Image.fromarray(pic())], loop=0)}, tier="extended")


def folder_cases(cases, rng):
    def pngs(*paths):
        return {path: encode(picture(rng, 6, 9)) for path in paths}

    whole = jpeg(picture(rng, 48, 48))
    cases.folder("folder-names", "Upper-case and misleading extensions; spaces, accents and brackets in names", {
        **pngs("Café crème/été 1.PNG", "Café crème/really a png.jpg", "猫/写真.png", "sea lion/100% [copy] (2).v2.Png"),
        **{path: jpeg(picture(rng, 6, 9)) for path in
           ("sea lion/IMG_0001.JPG", "sea lion/n01.JPEG", "sea lion/saved.jfif", "猫/really a jpeg.png")}}, tolerance=1)
    cases.folder("folder-order", "Bytewise order: 10 before 2, capitals first, nested folders by their whole path", pngs(
        "1/a.png", "10/a.png", "2/10.png", "2/9.png", "Zebra/b.png", "Zebra/B2.png", "Zebra/_c.png", "ant/m.png",
        "ant/m/deep/er.png", "ant/m-1.png", "ant/a/z.png", "ant/z.png", "élan/a.png"))
    cases.folder("folder-clutter", "Hidden and system files and non-images are ignored; a class may have no images",
                 pngs("cat/1.png", "cat/2.png", "dog/1.png"), classes=["cat", "cow", "dog"], others={
        **pngs(".ipynb_checkpoints/1.png", "cat/.ipynb_checkpoints/1-checkpoint.png", "dog/.hidden.png"),
        "__MACOSX/cat/._1.png": APPLE_DOUBLE, "cat/._1.png": APPLE_DOUBLE, ".DS_Store": bytes(32), "dog/Thumbs.db": bytes(32),
        "dog/1.txt": b"0 0.5 0.5 0.2 0.2\n", "cow/notes.txt": b"none yet\n", "README.md": b"Pets\n"})
    bad = {"a/2.jpg": whole[:len(whole) * 2 // 3], "a/4.jpg": b"", "b/5.jpg": HTML,
           "b/7.webp": encode(picture(rng, 6, 9), "WEBP")[:-20], "b/8.png": encode(picture(rng, 6, 9))[:-60]}
    cases.folder("folder-skip-bad", "Each unreadable file is named and skipped, and labels stay with their images",
                 pngs("a/1.png", "a/3.png", "b/6.png", "b/9.png"), "--skip-bad", others=bad,
                 warn=[Path(path).name for path in bad])


def resize_cases(cases, rng):
    def pngs(*sizes):
        return {f"a/{h}x{w}.png": encode(picture(rng, h, w)) for h, w in sizes}

    sizes = [(5, 7), (41, 53), (9, 47), (26, 34), (13, 17), (1, 1)]
    for method, tolerance in {"nearest": 0, "bilinear": 0.05, "bicubic": 0.5, "area": 0.05, "lanczos3": 0.05}.items():
        flags = "--image-size 13x17" + f" --interpolation {method}" * (method != "bilinear")
        cases.folder(f"resize-{method}", f"{method}: up, down, one of each, exactly half, same size, one pixel",
                     pngs(*sizes), flags, tolerance)
        if method not in ("nearest", "area"):
            cases.folder(f"resize-{method}-antialias", f"{method} with antialiasing, which acts only where an axis shrinks",
                         pngs(*sizes[:4]), flags + " --antialias", 0.05)
    shapes = [(21, 50), (47, 19), (30, 40), (5, 9), (33, 33), (10, 25)]
    cases.folder("fit-crop", "Centre crop of wide, tall, square and small images", pngs(*shapes), "--image-size 12x16 --fit crop", 0.05)
    cases.folder("fit-pad", "Zero padding of wide, tall, square and small images", pngs(*shapes), "--image-size 12x16 --fit pad", 0.05)


def list_cases(cases, rng):
    def rows(*pairs):
        return [(path, encode(picture(rng, 6, 9)), label) for path, label in pairs]

    plain = rows(("set/img/c.png", 7), ("set/a.png", 0), ("other/no-extension", 12))
    cases.listing("list-plain", "No header; integers, order and repeats kept; paths start at the list; no final newline",
                  "set/list.csv", b"img/c.png,7\n./a.png,0\n../other/no-extension,12\nimg/c.png,7", plain + plain[:1])
    cases.listing("list-excel", "BOM, CRLF, no header, quoted fields with commas and quotes, blank rows", "list.csv",
                  '\ufeffimg/a.png,tulip\r\n"img/b, edited.png","rose, ""wild"""\r\n\r\nimg/é.png,Érica\r\n'
                  'img/d.png,Zinnia\r\n,\r\n,\r\n'.encode(),
                  rows(("img/a.png", "tulip"), ("img/b, edited.png", 'rose, "wild"'), ("img/é.png", "Érica"), ("img/d.png", "Zinnia")))
    cases.listing("list-semicolons", "Semicolons, a title row above the header, backslashes, stray spaces", "list.csv",
                  b"Parts, line 2, spring;\r\n;\r\nFilename;Class\r\nimg\\day 1\\a.png;scratch\r\n"
                  b"img\\b,c.png  ; dent\r\n.\\img\\d.png;scratch \r\n",
                  rows(("img/day 1/a.png", "scratch"), ("img/b,c.png", "dent"), ("img/d.png", "scratch")))
    cases.listing("list-tabs", "Tabs, label before path, extra columns, and names mixed with numbers", "list.tsv",
                  b"\tlabel\tnote\tpath\n0\t9\tblurred, dark\tb.png\n1\t10\t\ta.png\n2\tother\tok\tc.png\n",
                  rows(("b.png", "9"), ("a.png", "10"), ("c.png", "other")))
    cases.listing("list-utf-16", "UTF-16 with a BOM, as Excel's Unicode text and Windows PowerShell write it", "list.txt",
                  "\ufeffpath\tlabel\r\nb.png\tmésange\r\nñ.png\tmerle\r\n".encode("utf-16-le"),
                  rows(("b.png", "mésange"), ("ñ.png", "merle")))


def array_cases(cases, rng):
    def pictures(n=5, channels=3):
        return np.stack([picture(rng, 6, 9, channels) for _ in range(n)])

    x, y = pictures(), np.array([3, 0, 2, 9, 1])
    cases.arrays("npz-stored", "Uncompressed npz, uint8 images, labels as a column, an unrelated array", "data.npz",
                 {"data.npz": npz(ids=y + 50, y=y.astype("u1")[:, None], x=x)}, x, y)
    x = pictures(channels=1)
    cases.arrays("npz-compressed", "Compressed npz of (N,H,W) grey images, resized and rescaled", "data.npz",
                 {"data.npz": npz(np.savez_compressed, x=x[..., 0], y=y)}, x, y, "--channels 1 --image-size 8x7 --rescale 0.5", 0.05)
    x = pictures() / 64 - 1.3
    cases.arrays("npz-float64-fortran", "float64 in Fortran order, with negative values", "data.npz",
                 {"data.npz": npz(x=np.asfortranarray(x), y=y.astype("i4"))}, x, y, tolerance=1e-6)
    x = rng.normal(0, 300, (5, 7)).astype(">f4")
    cases.arrays("npz-big-endian", "A big-endian (N,F) table with big-endian labels", "data.npz",
                 {"data.npz": npz(x=x, y=(y * 100).astype(">i2"))}, x, y * 100)
    x = pictures()
    cases.arrays("hdf5-chunked", "Chunked, shuffled, gzipped HDF5 whose chunks do not divide the shape", "data.h5",
                 {"data.h5": hdf5(x, {"chunks": (2, 4, 5, 3), "compression": "gzip", "shuffle": True}, y=y)}, x, y)
    x = (pictures() / 100 - 1).astype("f2")
    x[0, 0, 0] = 6e-8, -3e-5, 65504
    cases.arrays("hdf5-float16-bool", "float16 values, subnormals included, with bool labels", "data.hdf5",
                 {"data.hdf5": hdf5(x, y=y > 1)}, x, y > 1)
    x = pictures(channels=1)
    cases.arrays("idx-plain", "IDX images, with the matching labels file chosen from two", "train-images-idx3-ubyte", {
        "train-images-idx3-ubyte": idx(x[..., 0]), "train-labels-idx1-ubyte": idx(y),
        "t10k-labels-idx1-ubyte": idx(y[::-1])}, x, y, "--channels 1")
    x, y = rng.integers(0, 256, (300, 3, 2, 1)), rng.integers(0, 200, 300)
    cases.arrays("idx-gzip", "Gzipped IDX, dotted names, more than 255 images, labels above 127", "t10k-images.idx3-ubyte.gz", {
        "t10k-images.idx3-ubyte.gz": gz(idx(x[..., 0])), "t10k-labels.idx1-ubyte.gz": gz(idx(y))}, x, y, "--channels 1")
    images, y = [jpeg(image) for image in pictures(3)] + [encode(picture(rng, 6, 9))], [1, 1000, 0, 300]
    cases.images("tfrecord-plain", "TFRecord shard with image/encoded, other features, and one PNG marked as JPEG", "train-00000-of-00001",
                 {"train-00000-of-00001": tfrecord(images, y, "image/encoded", "image/class/label")}, images, y, tolerance=1, tier="extended")
    images, y = [encode(picture(rng, h, 11)) for h in (5, 14, 8)], [2, -1, 0]
    cases.images("tfrecord-gzip", "Gzipped TFRecord without .gz in its name; image and label; mixed sizes", "data.tfrecord",
                 {"data.tfrecord": gz(tfrecord(images, y, "image", "label"))}, images, y, "--image-size 7x9", 0.05, tier="extended")


def refusal_cases(cases, rng):
    """No case or file name holds the word for its cause, so echoing a path is not enough to pass."""
    good, photo = encode(picture(rng, 24, 32)), jpeg(picture(rng, 24, 32))
    for name, about, file, data, words in [
        ("cut-jpeg", "A JPEG that ends inside its pixel data", "q2.jpg", photo[:-120], ["truncated"]),
        ("cut-png", "A PNG that ends inside its pixel data", "q2.png", good[:-600], ["truncated"]),
        ("zero-bytes", "A file of no bytes", "q2.jpg", b"", ["empty"]),
        ("error-page", "A web page saved as .jpg", "q2.jpg", HTML, ["HTML"]),
        ("browser-image", "A cut WebP saved as .jpg", "q2.jpg", encode(picture(rng, 24, 32), "WEBP")[:-20], ["WebP", "truncated"]),
        ("phone-image", "HEIC saved as .jpg", "q2.jpg", HEIC, ["HEIC"]),
        ("mixed-sizes", "Images of different sizes and no --image-size", "q2.png", encode(picture(rng, 32, 24)), ["--image-size"]),
    ]:
        cases.write("refuse-" + name, about, "images", {"images/a/q1.png": good, "images/b/" + file: data}, refuse=[file, *words])
    cases.write("refuse-huge-header", "A tiny PNG whose header claims 60000x60000 pixels", "poster.png",
                {"poster.png": png_file(60000, 60000, 2, 8, 0, b"", bytes(1000))}, "--image-size 8x8", refuse=["poster.png", "60000"])
    cases.write("refuse-missing-file", "A list names a file that is not there", "list.csv",
                {"list.csv": b"path,label\nq1.png,0\nq2.png,1\n", "q1.png": good}, refuse=["list.csv", "q2.png"])
    cases.write("refuse-lengths", "x and y differ in length", "data.npz",
                {"data.npz": npz(x=np.zeros((137, 2), "u1"), y=np.zeros(129, "u1"))}, refuse=["data.npz", "137", "129"])
    cases.write("refuse-only-text", "A folder with no images in it", "holiday",
                {"holiday/a/notes.txt": b"to do\n", "holiday/b/.hidden.png": good}, refuse=["holiday", "no images"])
    cases.write("refuse-cut-tfrecord", "A TFRecord that ends inside its second record", "data.tfrecord",
                {"data.tfrecord": tfrecord([photo, photo], [0, 1], "image", "label")[:-200]}, tier="extended",
                refuse=["data.tfrecord", "truncated"])


def main():
    cases = Cases(Path(__file__).resolve().parent / "data_cases")
    for seed, group in enumerate([decoding_cases, folder_cases, resize_cases, list_cases, array_cases, refusal_cases]):
        group(cases, np.random.default_rng(seed))


if __name__ == "__main__":
    main()
