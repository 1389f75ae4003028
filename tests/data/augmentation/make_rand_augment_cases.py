"""Writes rand_augment_cases.json: the checksum of each result that one operation of torchvision's RandAugment can give.

Needs torch and torchvision. The pictures are those of `picture` in test_augmentation.c.
"""

import json
import zlib
from pathlib import Path

import torch
from torchvision.transforms import InterpolationMode, autoaugment


def picture(height, width, channels):
    index = torch.arange(height * width * channels)
    return (20 + (index * index * 2654435761 >> 13) % 211).to(torch.uint8).reshape(height, width, channels)


def results(shape, magnitude):
    image = picture(*shape).permute(2, 0, 1)
    for name, (amounts, is_signed) in autoaugment.RandAugment()._augmentation_space(31, shape[:2]).items():
        for sign in (1, -1) if is_signed else (1,):
            amount = sign * float(amounts[magnitude]) if amounts.ndim else 0.0
            result = autoaugment._apply_op(image, name, amount, InterpolationMode.NEAREST, None)
            yield ("-" if sign < 0 else "") + name, zlib.crc32(result.permute(1, 2, 0).contiguous().numpy().tobytes())


CASES = [((19, 24, 3), 9), ((23, 14, 1), 9), ((18, 17, 3), 23)]
lines = [json.dumps({"shape": shape, "magnitude": level, "results": dict(results(shape, level))}) for shape, level in CASES]
(Path(__file__).parent / "rand_augment_cases.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
