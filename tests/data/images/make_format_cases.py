"""Writes tiny WebP and TIFF files into format_cases/, and what each must give into format_cases.json.

Needs Pillow and NumPy. Pixels are Pillow's, but for the files that it cannot turn into 8 bits, which follow a formula.
"""

import io
import json
import struct
import zlib
from pathlib import Path

import numpy
from PIL import Image, ImageOps

HERE = Path(__file__).parent
RANDOM = numpy.random.default_rng(1)
CASES = {}


def noise(channels, bits=8, height=5, width=7):
    return RANDOM.integers(0, 2**bits, (height, width, channels)).astype("u1" if bits <= 8 else "u2")


def picture(mode, height=5, width=7):
    return Image.frombytes(mode, (width, height), noise(len(mode), 8, height, width).tobytes())


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def exif(orientation):
    tags = Image.Exif()
    tags[0x112] = orientation
    return tags


def packed(block, bits, order):
    if bits == 16:
        return block.astype(order + "u2").tobytes()
    digits = block[..., None] >> numpy.arange(bits - 1, -1, -1) & 1
    return numpy.packbits(digits.reshape(len(block), -1), axis=1).tobytes()


def blocks_of(samples, tile, is_planar):
    height, width = tile or (2, samples.shape[1])
    for plane in numpy.split(samples, samples.shape[2] if is_planar else 1, axis=2):
        if tile:
            plane = numpy.pad(plane, [(0, -plane.shape[0] % height), (0, -plane.shape[1] % width), (0, 0)])
        for top in range(0, plane.shape[0], height):
            for left in range(0, plane.shape[1], width):
                yield plane[top : top + height, left : left + width]


def tiff(samples, photometric, bits=8, tile=None, is_planar=False, order="<", deflates=False, tags=None):
    """For the layouts that Pillow does not write. Its directory comes first, so a cut falls among the pixels."""
    blocks = [packed(block, bits, order) for block in blocks_of(samples, tile, is_planar)]
    blocks = [zlib.compress(block) if deflates else block for block in blocks]
    height, width, count = samples.shape
    sizes = [len(block) for block in blocks]

    def head(start):
        offsets = [start + sum(sizes[:i]) for i in range(len(sizes))]
        fields = {256: [width], 257: [height], 258: [bits] * count, 259: [8 if deflates else 1], 262: [photometric]}
        fields |= {277: [count], 284: [1 + is_planar]}
        fields |= {322: [tile[1]], 323: [tile[0]], 324: offsets, 325: sizes} if tile else {273: offsets, 278: [2], 279: sizes}
        fields |= tags or {}
        entries = extra = b""
        for tag, values in sorted(fields.items()):
            data = struct.pack(f"{order}{len(values)}H", *values)
            place = struct.pack(order + "I", 14 + 12 * len(fields) + len(extra))
            entries += struct.pack(order + "HHI", tag, 3, len(values)) + (place if len(data) > 4 else data.ljust(4, b"\0"))
            extra += data if len(data) > 4 else b""
        return (b"II" if order == "<" else b"MM") + struct.pack(order + "HIH", 42, 8, len(fields)) + entries + bytes(4) + extra

    return head(len(head(0))) + b"".join(blocks)


def write(name, data, **answer):
    (HERE / "format_cases" / name).write_bytes(data)
    CASES[name] = answer


def case(name, data, levels=None, numbers=None):
    image = Image.fromarray(levels.squeeze().astype("u1")) if levels is not None else Image.open(io.BytesIO(data))
    pixels = numpy.asarray(ImageOps.exif_transpose(image).convert("RGBA"))
    answer = {"size": pixels.shape[:2], "pixels": zlib.crc32(pixels.tobytes())}
    if numbers is not None:
        answer["numbers"] = zlib.crc32(numpy.ascontiguousarray(numbers).tobytes())
    write(name, data, **answer)


def webp_cases():
    grey = picture("L")
    case("lossy.webp", saved(picture("RGB", 17, 19), "WEBP", quality=40))
    case("lossy-alpha.webp", saved(picture("RGBA"), "WEBP"))
    case("lossless.webp", saved(grey, "WEBP", lossless=True), numbers=numpy.asarray(grey))
    case("lossless-alpha.webp", saved(picture("RGBA"), "WEBP", lossless=True))
    case("turned.webp", saved(picture("RGB"), "WEBP", exif=exif(6)))
    first = Image.new("RGBA", (12, 10))
    first.paste(picture("RGB"), (4, 2))
    for name, frame in {"animation.webp": picture("RGB", 10, 12), "animation-inset.webp": first}.items():
        case(name, saved(frame, "WEBP", save_all=True, append_images=[Image.new("RGB", (12, 10), "red")], lossless=True))


def tiff_cases_by_pillow():
    for compression in "raw", "tiff_lzw", "packbits", "lzma":
        case(f"{compression}.tif", saved(picture("RGB"), "TIFF", compression=compression))
    for mode in "LA", "RGBA", "CMYK":
        case(f"{mode.lower()}.tif", saved(picture(mode), "TIFF", compression="tiff_lzw", tiffinfo={317: 2}))
    case("fax.tif", saved(picture("L", 9, 21).convert("1"), "TIFF", compression="group4"))
    case("jpeg.tif", saved(picture("RGB").convert("YCbCr"), "TIFF", compression="jpeg"))
    case("ycbcr.tif", saved(picture("RGB").convert("YCbCr"), "TIFF", compression="tiff_lzw"))
    case("big.tif", saved(picture("RGB"), "TIFF", big_tiff=True))
    preview = picture("RGB", 2, 3)
    preview.encoderinfo = {"tiffinfo": {254: 1}}
    case("with-preview.tif", saved(picture("RGB"), "TIFF", save_all=True, append_images=[preview]))
    write("pages.tif", saved(picture("L"), "TIFF", save_all=True, append_images=[picture("L")]), refusal="stack of pages")
    write("floats.tif", saved(picture("L").convert("F"), "TIFF"), refusal="floats of 32 bits")
    write("signed.tif", saved(picture("L").convert("I"), "TIFF"), refusal="signed integers of 32 bits")


def tiff_cases_by_layout():
    for bits in 1, 2, 4, 8:
        grey = noise(1, bits)
        case(f"grey-{bits}.tif", tiff(grey, 1, bits), numbers=grey)
    for bits in 3, 12, 16:
        grey = noise(1, bits)
        case(f"grey-{bits}.tif", tiff(grey, 1, bits, order=">"), numpy.round(grey / (2**bits - 1) * 255), grey)
    grey = noise(1, 4)
    case("white-is-zero.tif", tiff(grey, 0, 4), numbers=grey)
    case("palette.tif", tiff(grey, 3, 4, tags={320: noise(3, 16, 1, 16).flatten().tolist()}), numbers=grey)
    case("turned.tif", tiff(grey, 1, 4, deflates=True, tags={274: [8]}), numbers=numpy.rot90(grey))
    case("rgb-16.tif", tiff(noise(3, 16), 2, 16, order=">"))
    case("premultiplied.tif", tiff(noise(4), 2, tags={338: [1]}))
    case("planes.tif", tiff(noise(3), 2, is_planar=True))
    case("tiles.tif", tiff(noise(1, 1, 19, 35), 1, 1, tile=(16, 16)))
    case("tiled-planes.tif", tiff(noise(3, 16, 2, 18), 2, 16, tile=(16, 16), is_planar=True, deflates=True))
    write("bands.tif", tiff(noise(6), 1, tags={338: [0] * 5}), refusal="6 bands")
    write("lab.tif", tiff(noise(3), 8), refusal="colour space")
    write("raw-photo.tif", tiff(noise(3), 2, tags={254: [1]}), refusal="preview")
    write("jpeg-2000.tif", tiff(noise(3), 2, tags={259: [34712]}), refusal="compression 34712")
    write("huge.tif", tiff(noise(1), 1, deflates=True, tags={256: [60000], 257: [60000], 278: [20000]}), refusal="2^28")
    write("huge-tiles.tif", tiff(noise(1), 1, tile=(16, 16), deflates=True, tags={322: [32768], 323: [32768]}), refusal="2^28")


(HERE / "format_cases").mkdir(exist_ok=True)
webp_cases()
tiff_cases_by_pillow()
tiff_cases_by_layout()
lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(answer)}" for name, answer in CASES.items())
(HERE / "format_cases.json").write_text(f"{{\n{lines}\n}}\n")
