"""Saves a model with Keras, loads it again, and records what the loaded one predicts, scores and learns.

A case is a folder: the model, data.h5 (inputs/ and labels/), expected.h5 (outputs/ and trained/, the
predictions before and after training) and case.json. Arrays are named after the input and output layers.
"""

import json
import zlib

import h5py
import keras
import numpy as np
import tensorflow as tf
import tf_keras

KINDS = {
    "k2h5": (tf_keras, "model.h5"),
    "k2zip": (tf_keras, "model.keras"),
    "k3h5": (keras, "model.h5"),
    "k3zip": (keras, "model.keras"),
}
EXAMPLES, BATCH_SIZE = 12, 4
CASES = {}


def case(kinds, **settings):
    """Registers a function of (Keras, its layers) that returns a compiled model, once for each kind of file."""

    def register(build):
        for kind in kinds.split():
            CASES[f"{build.__name__}_{kind}"] = (build, kind, settings)
        return build

    return register


def layer_names(tensors):
    return [tensor._keras_history[0].name for tensor in tensors]


def randomize(model, rng):
    for weight in model.weights:
        name, shape = weight.name.split("/")[-1].split(":")[0], tuple(weight.shape)
        if "variance" in name or name == "gamma":
            weight.assign(rng.uniform(0.5, 1.5, shape).astype("float32"))
        elif name != "count":
            spread = 1.1 / np.sqrt(np.prod(shape[:-1])) if "kernel" in name else 0.4
            weight.assign(rng.normal(0, spread, shape).astype("float32"))
    for layer in model._flatten_layers():
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()


def draw(kind, shape, rng):
    """Random values of a kind that an input or a loss needs."""
    if kind == "tokens":
        tokens = rng.integers(1, 9, shape, dtype="int32")
        return tokens * (np.arange(shape[1]) < rng.integers(2, shape[1] + 1, (shape[0], 1)))
    if kind in ("index", "one_hot"):
        classes = rng.integers(0, shape[-1], shape[:-1], dtype="int32")
        return classes if kind == "index" else np.eye(shape[-1], dtype="float32")[classes]
    values = rng.integers(0, 2, shape) if kind == "binary" else rng.normal(0, 1, shape)
    return (np.abs(values) if kind == "positive" else values).astype("float32")


class Data:
    def __init__(self, model, rng, labels, unknown):
        def shape_of(tensor):
            return (EXAMPLES, *(unknown + axis if size is None else size for axis, size in enumerate(tensor.shape[1:])))

        self.inputs = [draw("tokens" if "int" in str(x.dtype) else "normal", shape_of(x), rng) for x in model.inputs]
        kinds = labels.split()
        self.labels = self.inputs  # until the predictions have shown their shapes
        self.labels = [draw(kinds[i % len(kinds)], y.shape, rng) for i, y in enumerate(self.predict(model))]

    def batch(self, model, rows=slice(None)):
        def arranged(arrays, ends):
            arrays = [array[rows] for array in arrays]
            return dict(zip(sorted(ends), arrays)) if isinstance(ends, dict) else arrays if arrays[1:] else arrays[0]

        def ends(name):
            return getattr(model, f"_{name}_struct", getattr(model, f"_nested_{name}", None))

        return arranged(self.inputs, ends("inputs")), arranged(self.labels, ends("outputs"))

    def predict(self, model):
        return tf.nest.flatten(model.predict_on_batch(self.batch(model)[0]))

    def train(self, model, steps):
        if isinstance(model.optimizer, keras.Optimizer):  # On TensorFlow it squares a token's gradients unsummed.
            apply = model.optimizer.apply
            model.optimizer.apply = lambda gradients, weights: apply(list(map(tf.convert_to_tensor, gradients)), weights)
        for step in range(steps):
            first = step * BATCH_SIZE % EXAMPLES
            model.train_on_batch(*self.batch(model, slice(first, first + BATCH_SIZE)))


def write_arrays(path, **groups):
    with h5py.File(path, "w", libver=("v108", "v108")) as file:  # the newer groups are much smaller
        for group, (names, arrays) in groups.items():
            for name, array in zip(names, arrays):
                file[f"{group}/{name}"] = array


def record(folder, build, kind, settings):
    library, file_name = KINDS[kind]
    rng = np.random.default_rng(zlib.crc32(folder.name.encode()))
    library.backend.clear_session()
    model = build(library, library.layers)
    randomize(model, rng)
    warm_up, data = (Data(model, rng, settings.get("labels", "normal"), unknown=7) for _ in range(2))
    warm_up.train(model, settings.get("warm", 3))
    folder.mkdir(exist_ok=True)
    model.save(str(folder / file_name))
    if kind != "k3h5":  # Keras 3 cannot restore the optimizer that it writes into HDF5, so the original goes on.
        model = library.models.load_model(str(folder / file_name))

    steps = settings.get("steps", 5)
    outputs = data.predict(model)
    scores = model.evaluate(*data.batch(model), batch_size=BATCH_SIZE, verbose=0, return_dict=True)
    data.train(model, steps)
    trained = data.predict(model)
    moved = max(np.abs(after - before).max() / np.abs(after).max() for before, after in zip(outputs, trained))
    assert moved > 0.02 or not steps, f"training moves the outputs by only {moved}"

    names = layer_names(model.outputs)
    write_arrays(folder / "data.h5", inputs=(layer_names(model.inputs), data.inputs), labels=(names, data.labels))
    write_arrays(folder / "expected.h5", outputs=(names, outputs), trained=(names, trained))
    description = {
        "model": file_name,
        "saved_by": f"keras {library.__version__}",
        "about": " ".join(build.__doc__.split()),
        "tier": "core",
        "batch_size": BATCH_SIZE,
        "steps": steps,
        "evaluate": {name: float(score) for name, score in scores.items() if not name.endswith("_loss")},
        "tolerance": 1e-4,
        "train_tolerance": 1e-3,
    }
    if "refused" in settings:
        description["refused"] = settings["refused"]
    (folder / "case.json").write_text(json.dumps(description, indent=2) + "\n")
