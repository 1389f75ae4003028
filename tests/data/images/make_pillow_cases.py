"""Writes pillow_cases.json: what Pillow, timm and transformers make of small generated images."""

import json
import random
import zlib
from pathlib import Path

import numpy as np
import timm.data
import transformers
from PIL import Image

FILTERS = {1: Image.BILINEAR, 2: Image.NEAREST, 3: Image.BICUBIC, 4: Image.LANCZOS, 5: Image.BOX, 6: Image.HAMMING}
PHOTOS = [(37, 50), (52, 35), (9, 14)]
TIMM = [
    {"input_size": [3, 16, 16], "crop_pct": 0.95, "interpolation": "bicubic"},
    {"input_size": [3, 15, 15], "interpolation": "lanczos", "mean": [0.1, 0.2, 0.3], "std": [0.5, 0.6, 0.7]},
    {"input_size": [3, 12, 18], "crop_pct": 0.8, "interpolation": "bicubic"},
    {"input_size": [3, 12, 18], "crop_pct": 0.8, "interpolation": "box", "crop_mode": "squash"},
    {"input_size": [3, 20, 20], "crop_pct": 1.15, "interpolation": "nearest"},
    {"input_size": [1, 16, 16], "interpolation": "hamming", "mean": [0.4], "std": [0.2]},
    {},
]
PROCESSORS = [
    ("ConvNext", {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 16}),
    ("ConvNext", {"size": {"shortest_edge": 15}, "crop_pct": 0.7, "resample": 2, "image_mean": [0.1, 0.2, 0.3]}),
    ("ConvNext", {}),
    ("ViT", {}),
    ("ViT", {"size": 16, "do_normalize": False, "crop_size": 8}),
    ("ViT", {"size": {"height": 12, "width": 18}, "do_rescale": False, "image_std": 60}),
    ("ViT", {"size": {"shortest_edge": 25}, "do_center_crop": True, "crop_size": 7, "rescale_factor": 0.01}),
    ("ViT", {"do_resize": False, "do_center_crop": True, "crop_size": {"height": 6, "width": 7}}),
    ("DeiT", {"image_processor_type": "DeiTImageProcessor"}),
]


def picture(height, width, channels):
    """Noise with black and white in it, so that filters overshoot. The tests have the same formula."""
    index = np.arange(height * width * channels, dtype=np.uint64)
    noise = (index * index * 2654435761 >> 13) % 400
    pixels = np.clip(noise.astype(np.int64) - 72, 0, 255).astype(np.uint8).reshape(height, width, channels)
    return Image.fromarray(pixels if channels == 3 else pixels[..., 0])


def resizes():
    draws = random.Random(1)
    sizes = [[draws.randint(1, 90) for _ in range(4)] for _ in range(48)] + [[330, 3, 20, 7], [30, 40, 30, 9]] * 3
    for i, (height, width, to_height, to_width) in enumerate(sizes):
        channels, interpolation = (1 if i % 5 == 0 else 3), 1 + i % 6
        resized = picture(height, width, channels).resize((to_width, to_height), FILTERS[interpolation])
        yield [height, width, channels, to_height, to_width, interpolation, zlib.crc32(resized.tobytes())]


def summary(size, values):
    """The sizes, and a sum that any one level would change."""
    values = np.asarray(values, dtype=np.float64).transpose(1, 2, 0)
    weights = np.arange(values.size) % 7 + 1
    return [*size, *values.shape, round(float(values.ravel() @ weights), 6)]


def models():
    for config in TIMM:
        transform = timm.data.create_transform(**timm.data.resolve_data_config(pretrained_cfg=config | {"tag": ""}))
        channels = config.get("input_size", [3])[0]
        yield {"config": config, "results": [summary(size, transform(picture(*size, channels))) for size in PHOTOS]}
    for name, config in PROCESSORS:
        processor = getattr(transformers, f"{name}ImageProcessorPil").from_dict(dict(config))
        results = [summary(size, processor(picture(*size, 3)).pixel_values[0]) for size in PHOTOS]
        yield {"model_type": "resnet" if name == "ConvNext" else "vit", "config": config, "results": results}


def lines(items):
    return "[\n" + ",\n".join(json.dumps(item) for item in items) + "\n]"


Path(__file__).with_name("pillow_cases.json").write_text(f'{{"resizes": {lines(resizes())}, "models": {lines(models())}}}\n')
