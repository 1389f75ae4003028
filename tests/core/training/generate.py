"""Records what Keras's optimizers, schedules, losses and metrics give, in answers.json beside this file.

Needs Keras 3 on TensorFlow, and tf_keras. Each case holds its configuration as that Keras stores it.
"""

import json
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras

RANDOM = np.random.default_rng(1)
STEPS = 6


def draw(*shape, low=-2, high=2):
    return RANDOM.uniform(low, high, shape).round(3)


def stored(item):
    config = item.get_config()
    if isinstance(item, tf_keras.optimizers.legacy.Optimizer):
        config["is_legacy_optimizer"] = True
    return {"class_name": type(item).__name__, "config": config}


def numbers(values):
    return [float(f"{value:.7g}") for value in np.ravel(values)]


CLASSES = RANDOM.integers(0, 4, (6, 3))
ARRAYS = {
    "start": np.concatenate([draw(20), np.zeros(3)]),
    "gradients": draw(STEPS, 23),
    "reals": draw(6, 3, 4),
    "targets": draw(6, 3, 4),
    "positives": draw(6, 3, 4, low=0.01, high=0.99),
    "bits": RANDOM.integers(0, 2, (6, 3, 4)),
    "classes": CLASSES,
    "class_column": CLASSES[..., None],
    "one_hot": np.eye(4)[CLASSES],
    "mask": RANDOM.uniform(size=(6, 3)) > 0.3,
    "step_weights": draw(6, 3, low=0, high=2),
    "example_weights": draw(6, low=0, high=2),
    "scores": draw(12, 3, low=0.01, high=0.99),
    "flags": RANDOM.integers(0, 2, (12, 3)),
    "score": draw(12, 1, low=0.01, high=0.99),
    "flag": RANDOM.integers(0, 2, 12),
    "row_weights": draw(12, low=0, high=2),
}


def tensor(name, rows=slice(None)):
    return name and tf.constant(ARRAYS[name][rows], tf.float32)


def optimizers():
    for module in keras.optimizers, tf_keras.optimizers, tf_keras.optimizers.legacy:
        yield module.SGD(0.1, clipvalue=0.5)
        yield module.SGD(0.1, momentum=0.8, clipnorm=2.0)
        yield module.RMSprop(0.1, epsilon=0.05)
        yield module.RMSprop(0.1, rho=0.7, momentum=0.5, epsilon=0.05, centered=True)
        yield module.Adam(0.1, beta_1=0.7, beta_2=0.6, epsilon=0.05, amsgrad=True)
        yield module.Adagrad(0.1, initial_accumulator_value=0.02, epsilon=0.05)
        yield module.Adadelta(1.0, rho=0.8, epsilon=0.01)
        yield module.Adamax(0.1, beta_2=0.8, epsilon=0.05)
        yield module.Nadam(0.1, epsilon=0.05)
    module = keras.optimizers
    yield from (module.SGD(), module.RMSprop(), module.Adam(), module.AdamW(), module.Lamb())
    yield module.SGD(0.1, momentum=0.8, nesterov=True, global_clipnorm=2.0, weight_decay=0.5)
    yield module.RMSprop(0.1, centered=True)
    yield module.Adam(module.schedules.ExponentialDecay(0.2, 2, 0.5), beta_1=0.0)
    yield module.AdamW(0.1, weight_decay=0.7)
    yield module.Lamb(0.1, weight_decay=0.3, epsilon=0.05)
    legacy = tf_keras.optimizers.legacy
    yield legacy.SGD(0.1, momentum=0.5, decay=0.3, clipvalue=1.0, clipnorm=2.0)
    yield legacy.Adam(0.1, decay=0.3)
    yield legacy.Nadam(0.1, schedule_decay=0.5)


def optimizer_case(optimizer):
    case = {"optimizer": stored(optimizer)}
    variable = keras.Variable if isinstance(optimizer, keras.Optimizer) else tf.Variable
    weights = [variable(part) for part in tf.split(tensor("start"), [20, 3])]
    for gradients in tensor("gradients"):
        optimizer.apply_gradients(zip(tf.split(gradients, [20, 3]), weights))
    return case | {"weights": numbers(np.concatenate([weight.numpy() for weight in weights]))}


def schedules():
    module = keras.optimizers.schedules
    for stairs in False, True:
        yield module.ExponentialDecay(0.3, 3, 0.7, staircase=stairs)
        yield module.InverseTimeDecay(0.3, 7, 0.5, staircase=stairs)
        yield module.PolynomialDecay(0.3, 6, 0.02, power=1.5, cycle=stairs)
    yield module.PiecewiseConstantDecay([3, 5, 11], [0.3, 0.1, 0.2, 0.05])
    yield module.CosineDecay(0.3, 9, alpha=0.1, warmup_steps=4)
    yield module.CosineDecay(0.0, 9, alpha=0.1, warmup_target=0.3, warmup_steps=4)
    yield module.CosineDecayRestarts(0.3, 2, m_mul=0.8, alpha=0.1)
    yield tf_keras.optimizers.schedules.CosineDecayRestarts(0.3, 5, t_mul=1.0, m_mul=0.5)


def schedule_case(schedule):
    return {"schedule": stored(schedule), "rates": numbers([schedule(step) for step in range(18)])}


def scored(item, labels, predictions, **others):
    return item, {"labels": labels, "predictions": predictions, **others}


def losses():
    for module in keras.losses, tf_keras.losses:
        for kind in module.MeanSquaredError, module.MeanAbsoluteError, module.LogCosh, module.CosineSimilarity:
            yield scored(kind(), "targets", "reals")
        yield scored(module.Huber(0.6), "targets", "reals", mask="mask")
        yield scored(module.BinaryCrossentropy(label_smoothing=0.2), "bits", "reals", activation="sigmoid")
        yield scored(module.CategoricalCrossentropy(), "one_hot", "reals", activation="softmax")
        yield scored(module.SparseCategoricalCrossentropy(True, 2), "classes", "reals", weights="step_weights")
        yield scored(module.BinaryFocalCrossentropy(True, 0.3, 1.5, True), "bits", "reals")
        yield scored(module.CategoricalFocalCrossentropy(), "one_hot", "positives")
    module = keras.losses
    yield scored(module.MeanAbsolutePercentageError(), "targets", "reals")
    yield scored(module.MeanSquaredLogarithmicError(), "targets", "reals")
    yield scored(module.CosineSimilarity(axis=1), "targets", "reals")
    yield scored(module.Poisson(), "bits", "positives")
    yield scored(module.KLDivergence(), "one_hot", "positives")
    yield scored(module.Hinge(), "bits", "reals")
    yield scored(module.SquaredHinge(), "targets", "reals")
    yield scored(module.CategoricalHinge(), "one_hot", "reals")
    yield scored(module.BinaryCrossentropy(), "flag", "score", weights="row_weights")
    yield scored(module.BinaryFocalCrossentropy(label_smoothing=0.1), "bits", "positives")
    yield scored(module.CategoricalCrossentropy(label_smoothing=0.2), "one_hot", "positives")
    yield scored(module.CategoricalFocalCrossentropy(0.5, 1.0, True, 0.1), "one_hot", "reals")
    yield scored(module.SparseCategoricalCrossentropy(), "class_column", "positives")
    yield scored(module.SparseCategoricalCrossentropy(), "classes", "reals", activation="softmax", mask="mask")
    for reduction in "sum_over_batch_size", "sum", "mean_with_sample_weight":
        yield scored(module.MeanSquaredError(reduction), "targets", "reals", mask="mask", weights="step_weights")
    yield scored(tf_keras.losses.MeanSquaredError(), "targets", "reals", mask="mask", weights="example_weights")


def predict(item, case, inputs, rows=slice(None)):
    library = keras if type(item).__module__.startswith("keras") else tf_keras
    predictions = library.activations.get(case.get("activation"))(inputs)
    if "mask" in case:
        predictions._keras_mask = tf.constant(ARRAYS["mask"][rows])
    return predictions


def loss_case(loss, case):
    loss = type(loss).from_config(loss.get_config())  # Keras 3 does not store Huber's delta.
    inputs = tensor(case["predictions"])
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        value = loss(tensor(case["labels"]), predict(loss, case, inputs), tensor(case.get("weights")))
    gradient = tf.convert_to_tensor(tape.gradient(value, inputs))
    return case | {"loss": stored(loss), "value": float(value), "gradient": numbers(gradient)[:24]}


def metrics():
    for module in keras.metrics, tf_keras.metrics:
        yield scored(module.BinaryAccuracy(threshold=0.3), "flags", "scores")
        yield scored(module.CategoricalAccuracy(), "one_hot", "reals", weights="step_weights")
        yield scored(module.SparseCategoricalAccuracy(), "class_column", "reals", activation="softmax")
        yield scored(module.TopKCategoricalAccuracy(2), "one_hot", "reals")
        yield scored(module.SparseTopKCategoricalAccuracy(3), "classes", "reals")
        yield scored(module.Precision(), "flags", "scores", weights="row_weights")
        yield scored(module.Recall(0.7, class_id=1), "flags", "scores")
        yield scored(module.AUC(), "flags", "scores", weights="row_weights")
        yield scored(module.RootMeanSquaredError(), "flags", "scores", weights="row_weights")
        yield scored(module.MeanAbsoluteError(), "targets", "reals")
        yield scored(module.LogCoshError(), "targets", "reals")
        yield scored(module.CosineSimilarity(), "targets", "reals")
        yield scored(module.SparseCategoricalCrossentropy(from_logits=True), "classes", "reals")
        yield scored(module.CategoricalCrossentropy(), "one_hot", "positives")
        yield scored(module.BinaryCrossentropy(), "flags", "scores")
    module = keras.metrics
    for kind in module.TruePositives, module.FalsePositives, module.TrueNegatives, module.FalseNegatives:
        yield scored(kind(0.4), "flag", "score", weights="row_weights")
    yield scored(module.Accuracy(), "one_hot", "bits")
    yield scored(module.SparseCategoricalAccuracy(), "classes", "reals", mask="mask")
    yield scored(module.MeanSquaredError(), "targets", "reals", mask="mask", weights="step_weights")
    yield scored(module.RootMeanSquaredError(), "targets", "reals", mask="mask")
    yield scored(module.Precision(top_k=2), "flags", "scores")
    yield scored(module.Recall(0.6, top_k=1, class_id=2), "flags", "scores")
    yield scored(module.AUC(curve="PR"), "flags", "scores")
    yield scored(module.AUC(7, "PR", "minoring"), "flags", "scores")
    yield scored(module.AUC(thresholds=[0.7, 0.2], summation_method="majoring"), "flag", "score")
    yield scored(module.AUC(multi_label=True), "flags", "scores")
    yield scored(module.AUC(from_logits=True), "bits", "reals")


def metric_case(metric, case):
    """Over two batches, of which the first has two examples."""
    case = case | {"metric": stored(metric)}
    for rows in slice(2), slice(2, None):
        predictions = predict(metric, case, tensor(case["predictions"], rows), rows)
        metric.update_state(tensor(case["labels"], rows), predictions, tensor(case.get("weights"), rows))
    return case | {"value": float(metric.result())}


def main():
    sections = {
        "arrays": [{"name": name, "shape": a.shape, "values": numbers(1 * a)} for name, a in ARRAYS.items()],
        "optimizers": [optimizer_case(optimizer) for optimizer in optimizers()],
        "schedules": [schedule_case(schedule) for schedule in schedules()],
        "losses": [loss_case(*case) for case in losses()],
        "metrics": [metric_case(*case) for case in metrics()],
    }
    parts = [
        f'"{name}": [\n' + ",\n".join(json.dumps(case, default=float) for case in cases) + "\n]"
        for name, cases in sections.items()
    ]
    Path(__file__).with_name("answers.json").write_text("{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    main()
