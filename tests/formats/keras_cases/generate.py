"""Writes the cases in this folder: `generate.py [PATTERN]`. Needs tensorflow, keras 3, tf_keras and h5py."""

import fnmatch
import shutil
import sys
from pathlib import Path

import graph_cases  # noqa: F401 (importing registers the cases)
import h5py
import keras
import mask_cases  # noqa: F401
import numpy as np
import tf_keras
import training_cases  # noqa: F401
import wide_cases  # noqa: F401
from recorder import CASES, randomize, record

HERE = Path(__file__).parent


def classifier(K):
    """The model that test_keras_weights.c builds in C."""
    L = K.layers
    return K.Sequential([K.Input((4,), name="x"), L.Dense(5, "tanh", name="hidden"), L.BatchNormalization(name="norm"),
                         L.Dense(3, name="head")])


def write_weights_only(folder):
    """One set of weights in each of Keras's layouts, and the architectures that go with them."""
    folder.mkdir(exist_ok=True)
    new, old = classifier(keras), classifier(tf_keras)
    randomize(new, np.random.default_rng(0))
    old.set_weights(new.get_weights())
    new.save_weights(folder / "keras3.weights.h5")
    old.save_weights(str(folder / "keras2.h5"))
    old.save_weights(str(folder / "keras2_archive.weights.h5"))
    (folder / "keras3.json").write_text(new.to_json())
    (folder / "keras2.json").write_text(old.to_json())
    with h5py.File(folder / "expected.h5", "w") as file:
        for layer in new.layers:
            for weight in layer.weights:
                file[f"{layer.name}/{weight.name}"] = weight.numpy()
    shutil.copy(folder / "keras2_archive.weights.h5", folder / "windows.weights.h5")
    with h5py.File(folder / "windows.weights.h5", "r+") as file:  # as Keras 2.13 joined paths on Windows
        for name in list(file["layers"]):
            file.move(f"layers/{name}", f"_layer_checkpoint_dependencies\\{name}")
        del file["layers"]


class Scale(keras.layers.Layer):
    def __init__(self, shift, **options):
        super().__init__(**options)
        self.shift = shift

    def build(self, shape):
        self.factor = self.add_weight(shape=shape[-1:], initializer=keras.initializers.Constant([2.0, 3.0]))

    def call(self, x):
        return x * self.factor + self.shift

    def get_config(self):
        return super().get_config() | {"shift": self.shift}


def write_custom(folder):
    folder.mkdir(exist_ok=True)
    model = keras.Sequential([keras.Input((2,), name="x"), Scale(0.5), keras.layers.Lambda(lambda x: x * x, name="square")])
    model.save(folder / "model.keras")


if __name__ == "__main__":
    pattern = sys.argv[1] if sys.argv[1:] else "*"
    for name in fnmatch.filter(CASES, pattern):
        print(name, flush=True)
        record(HERE / name, *CASES[name])
    for name, write in {"weights_only": write_weights_only, "custom": write_custom}.items():
        if fnmatch.fnmatch(name, pattern):
            write(HERE / name)
