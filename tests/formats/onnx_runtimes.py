"""Runs exported models on ONNX Runtime and OpenVINO. Usage: onnx_runtimes.py BUILD_FOLDER [FOLDER_OF_CASES]

Each Keras case must give what Keras recorded. Where it leaves sizes open, it must also give what Millrace does
on other sizes.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import onnxruntime
import openvino

TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True).stdout


def read_group(path, group):
    with h5py.File(path) as file:
        return {name: array[()] for name, array in file[group].items()}


class Runtimes:
    def __init__(self, path):
        self.session = onnxruntime.InferenceSession(path)
        self.compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})

    def results(self, inputs):
        ends = self.session.get_inputs()
        feed = {end.name: inputs[end.name].astype(TYPES.get(end.type, end.type[7:-1])) for end in ends}
        names = [end.name for end in self.session.get_outputs()]
        yield "ONNX Runtime", dict(zip(names, self.session.run(None, feed), strict=True))
        outputs = self.compiled(feed)
        yield "OpenVINO", {name: outputs[name] for name in names}

    def expect(self, inputs, expected, tolerance):
        for runtime, outputs in self.results(inputs):
            for name, values in expected.items():
                assert outputs[name].shape == values.shape, f"{runtime}: {name} is {outputs[name].shape}"
                error = np.abs(outputs[name] - values).max() / np.abs(values).max()
                assert error <= tolerance, f"{runtime}: {name} is off by {error:.2g}"

    def resized(self, inputs, growth):
        """Three examples, whose open axes go on by repeating their start."""
        for end in self.session.get_inputs():
            array = inputs[end.name][:3]
            widths = [(0, growth * axis if isinstance(size, str) else 0) for axis, size in enumerate(end.shape)]
            yield end.name, np.pad(array, widths, mode="wrap")


def check_case(millrace, folder, scratch):
    case = json.loads((folder / "case.json").read_text())
    run(millrace, "export", folder / case["model"], "--output", scratch / "model.onnx")
    runtimes = Runtimes(scratch / "model.onnx")
    inputs = read_group(folder / "data.h5", "inputs")
    runtimes.expect(inputs, read_group(folder / "expected.h5", "outputs"), case["tolerance"])
    for growth in (0, 1, 2, 4):
        resized = dict(runtimes.resized(inputs, growth))
        if growth and all(array.shape[1:] == inputs[name].shape[1:] for name, array in resized.items()):
            break
        with h5py.File(scratch / "data.h5", "w") as file:
            file.update({f"inputs/{name}": array for name, array in resized.items()})
        run(millrace, "predict", folder / case["model"], "--data", scratch / "data.h5", "--output", scratch / "out.h5")
        runtimes.expect(resized, read_group(scratch / "out.h5", "outputs"), case["tolerance"])


def check_example(build, scratch):
    ours = float(run(build / "examples/export_onnx", scratch / "grid.onnx").split()[-1])
    grid = (np.arange(400 * 640, dtype="float32") / 640).reshape(1, 400, 640).astype("float16")
    numbers = np.array([[0.3, 2, 3]], "float16")
    for runtime, outputs in Runtimes(scratch / "grid.onnx").results({"griddata": grid, "numbers": numbers}):
        assert outputs["scaled"].dtype == "float16", runtime
        assert np.array_equal(outputs["scaled"], grid * numbers[0][0]), runtime
        assert abs(outputs["scaled"].sum(dtype="float64") - ours) < 1e-3, runtime


def check_loops(build, scratch):
    run(build / "tests/formats/write_loops", scratch / "loops.onnx")
    rows = np.random.default_rng(0).random((2, 5, 3), "float32")
    decayed, state = np.empty_like(rows), rows.mean(axis=(1, 2))
    for row in reversed(range(5)):
        for column in range(3):
            decayed[:, row, column] = state = state / 2 + rows[:, row, column]
    ids = 2**24 + np.array([[1, 1, 0, 0, 1, 2, 2], [3, 4, 5, 5, 5, 5, 4]], "int32")
    runs = ids[:, :1] - 2**24 - 1 + np.cumsum(np.diff(ids, prepend=ids[:, :1]) != 0, axis=1)
    Runtimes(scratch / "loops.onnx").expect({"rows": rows, "ids": ids}, {"decayed": decayed, "runs": runs}, 1e-6)


def check_attention(build, scratch):
    run(build / "tests/formats/write_attention", scratch / "attention.onnx")
    rng = np.random.default_rng(0)
    for count, cached in (3, 7), (1, 5), (6, 4):
        queries, cache = rng.random((2, count, 4, 3), "float32"), rng.random((2, cached, 2, 3), "float32")
        keys = np.repeat(cache, 2, axis=2)
        weights = np.exp(np.einsum("bqhd,bkhd->bhqk", queries, keys) / 3**0.5) * np.tri(count, cached, cached - count)
        weights /= np.maximum(weights.sum(-1, keepdims=True), 1e-30)
        expected = {"attended": np.einsum("bhqk,bkhd->bqhd", weights, keys).astype("float32")}
        Runtimes(scratch / "attention.onnx").expect({"queries": queries, "cache": cache}, expected, 1e-5)


def main():
    build = Path(sys.argv[1]).resolve()
    cases = Path(sys.argv[2]) if sys.argv[2:] else Path(__file__).parent / "keras_cases"
    folders = sorted(path.parent for path in cases.glob("*/case.json") if "refuse" not in json.loads(path.read_text()))
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        check_example(build, Path(scratch))
        check_loops(build, Path(scratch))
        check_attention(build, Path(scratch))
        for folder in folders:
            try:
                check_case(build / "cli/millrace", folder, Path(scratch))
            except Exception as error:
                failures += 1
                print(f"{folder.name}: {getattr(error, 'stderr', None) or error}")
    print(f"{len(folders) - failures} of {len(folders)} cases passed")
    sys.exit(failures > 0 or not folders)


if __name__ == "__main__":
    main()
