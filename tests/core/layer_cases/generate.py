"""Records what Keras 3 and tf_keras compute for single layers, and how they lay out the built-in networks.

Run it with TensorFlow, Keras 3 and tf_keras installed. Inputs and weights are not stored: they come from
`pattern`, which tests/core/test_layers_keras.c repeats.
"""

import json
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras

FIRST = {"data_format": "channels_first"}
GAPS = [[1, 0, 1, 0], [0, 1, 1, 1]]
TAIL = [[1, 1, 0, 0], [0, 0, 1, 0]]
NO_INPUT_GRADIENT = {"Embedding", "RandomRotation", "RandomTranslation", "RandomZoom"}  # a warp's is approximate
CASES = []


def case(class_name, *shapes, masks=None, generations=(3,), **options):
    """A shape leaves out the batch of 2."""
    for generation in generations:
        CASES.append((generation, class_name, options, shapes, masks or [None] * len(shapes)))


def both(class_name, *shapes, **options):
    case(class_name, *shapes, generations=(2, 3), **options)


for name in sorted(set(keras.src.activations.ALL_OBJECTS_DICT) - {"threshold"}):
    case("Activation", (6,), activation=name)
case("Activation", (6,), activation="hard_sigmoid", generations=(2,))
both("ReLU", (6,))
both("ReLU", (6,), max_value=1.5, negative_slope=0.1, threshold=0.25)
case("ReLU", (6,), max_value=0.5, threshold=1.0)
case("ReLU", (6,), negative_slope=0.2)
both("LeakyReLU", (6,))
case("LeakyReLU", (6,), alpha=0.15, generations=(2,))
both("ELU", (6,))
case("ELU", (6,), alpha=0.7)
both("Softmax", (3, 2))
case("Softmax", (3, 2), axis=1)

both("Dense", (3,), units=2)
case("Dense", (4, 3), units=2, activation="tanh", use_bias=False, masks=[GAPS])
both("Embedding", (4,), input_dim=3, output_dim=2)
case("Embedding", (4,), input_dim=3, output_dim=2, mask_zero=True)
both("Masking", (3, 1))
both("Identity", (4, 1), masks=[GAPS])
both("Dropout", (4, 1), rate=0.0, masks=[GAPS])
both("SpatialDropout1D", (2, 2), rate=0.0)
both("SpatialDropout2D", (1, 2, 2), rate=0.0)

both("Conv2D", (3, 4, 1), filters=2, kernel_size=3)
case("Conv2D", (4, 3, 2), filters=2, kernel_size=(2, 3), strides=(3, 2), padding="same", activation="relu")
case("Conv2D", (3, 4, 1), filters=1, kernel_size=2, dilation_rate=(2, 3), padding="same")
case("Conv2D", (2, 2, 4), filters=6, kernel_size=(2, 1), groups=2, use_bias=False)
case("Conv2D", (2, 3, 3), filters=3, kernel_size=2, activation="softmax", **FIRST)
both("DepthwiseConv2D", (2, 3, 2), kernel_size=2)
case("DepthwiseConv2D", (3, 3, 2), kernel_size=2, strides=2, depth_multiplier=2, padding="same")
both("SeparableConv2D", (2, 3, 2), filters=3, kernel_size=2)
case("SeparableConv2D", (3, 3, 2), filters=3, kernel_size=2, dilation_rate=2, depth_multiplier=2, activation="tanh")

for kind in ("Max", "Average"):
    both(f"{kind}Pooling2D", (2, 5, 1), pool_size=2)
    case(f"{kind}Pooling2D", (4, 3, 1), pool_size=(3, 2), strides=(2, 1), padding="same")
    case(f"{kind}Pooling2D", (2, 2, 4), pool_size=2, **FIRST)
    both(f"Global{kind}Pooling1D", (4, 2))
    case(f"Global{kind}Pooling1D", (4, 2), keepdims=True, masks=[GAPS])
    both(f"Global{kind}Pooling2D", (2, 3, 2))
    case(f"Global{kind}Pooling2D", (3, 2, 2), keepdims=True, **FIRST)

both("Flatten", (2, 3))
case("Flatten", (2, 2, 3), **FIRST)
case("Flatten", ())
both("Reshape", (2, 3), target_shape=(-1, 2))
both("ZeroPadding2D", (1, 2, 1))
case("ZeroPadding2D", (2, 1, 2), padding=((0, 1), (2, 0)), **FIRST)

for kind in ("Add", "Multiply", "Average", "Maximum", "Minimum"):
    case(kind, (2, 3), (1, 3), (3,))
for kind in ("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum"):
    both(kind, (4, 1), (4, 1), masks=[GAPS, TAIL])
for kind in ("Add", "Multiply", "Maximum", "Concatenate"):
    both(kind, (4, 1), (4, 1), masks=[None, TAIL])
both("Concatenate", (4, 1), (4, 2), masks=[GAPS, TAIL])
case("Concatenate", (4, 1), (2, 1), axis=1, masks=[GAPS, None])
both("Dot", (3,), (3,), axes=-1)
both("Dot", (2, 3), (4, 2), axes=(1, 2), normalize=True)
case("Dot", (3,), (2, 3), axes=-1)
case("Dot", (2, 3, 2), (3,), axes=(2, 1))

both("BatchNormalization", (3,))
both("BatchNormalization", (2, 2, 2), momentum=0.6, epsilon=0.02)
both("BatchNormalization", (4, 2), momentum=0.6, masks=[GAPS])
both("BatchNormalization", (2, 3, 2), axis=2, momentum=0.6, scale=False)
case("BatchNormalization", (3, 2, 2), axis=1, momentum=0.0, center=False)
case("BatchNormalization", (2, 3), momentum=0.6, trainable=False)
both("Normalization", (4, 2), masks=[GAPS])
case("Normalization", (2, 3, 2), axis=(1, 3), invert=True)
case("Normalization", (3, 2), axis=1, mean=[0.2, -0.4, 1], variance=[0.5, 2, 4])
case("Normalization", (3,), axis=None, mean=0.5, variance=3.0)
both("Rescaling", (4, 1), scale=0.25, masks=[GAPS])
case("Rescaling", (2, 3), scale=[1, 2, 3], offset=-2)

both("LSTM", (3, 2), units=2)
both("LSTM", (3, 1), units=1, activation="softsign", recurrent_activation="hard_sigmoid")
case("LSTM", (4, 1), units=2, return_sequences=True, return_state=True, use_bias=False, masks=[GAPS])
both("LSTM", (4, 1), units=1, return_sequences=True, go_backwards=True, masks=[TAIL])
case("LSTM", (4, 1), units=1, return_sequences=True, zero_output_for_mask=True, masks=[GAPS])
both("LSTM", (4, 1), (2,), (2,), units=2, return_sequences=True, return_state=True, masks=[TAIL, None, None])
both("LSTM", (4, 1), (1,), (1,), units=1, go_backwards=True, masks=[TAIL, None, None])
both("GRU", (3, 2), units=2)
both("GRU", (4, 1), units=2, reset_after=False, return_sequences=True, go_backwards=True, masks=[GAPS])
both("SimpleRNN", (3, 2), units=2)

both("MultiHeadAttention", (4, 2), (4, 3), num_heads=2, key_dim=2)
both("MultiHeadAttention", (4, 2), (4, 2), num_heads=1, key_dim=2, masks=[GAPS, TAIL])
both("EinsumDense", (3,), equation="ab,bc->ac", output_shape=(2,))
both("PReLU", (2, 3))
both("LayerNormalization", (4, 3), masks=[GAPS])
both("GroupNormalization", (2, 64))
both("UnitNormalization", (2, 3))

both("Conv1D", (4, 2), filters=2, kernel_size=3)
case("Conv1D", (2, 5), filters=2, kernel_size=2, dilation_rate=2, padding="causal", **FIRST)
both("DepthwiseConv1D", (4, 2), kernel_size=2)
both("SeparableConv1D", (4, 2), filters=3, kernel_size=2)
both("Conv1DTranspose", (3, 2), filters=2, kernel_size=2)
both("Conv2DTranspose", (2, 2, 2), filters=1, kernel_size=2)
for kind in ("Max", "Average"):
    both(f"{kind}Pooling1D", (5, 2), pool_size=2)
for name in ("Cropping1D", "ZeroPadding1D", "UpSampling1D"):
    both(name, (3, 2))
both("Cropping2D", (3, 4, 1), cropping=((1, 0), (0, 2)))
both("UpSampling2D", (1, 2, 2))
both("Permute", (2, 3), dims=(2, 1))
both("RepeatVector", (3,), n=2)
both("Resizing", (3, 4, 1), height=2, width=5)
both("CenterCrop", (3, 4, 1), height=2, width=2)

# Settings under which the random layers have no choice.
both("GaussianNoise", (3,), stddev=0.0)
both("GaussianDropout", (3,), rate=0.0)
both("AlphaDropout", (3,), rate=0.0)
case("RandomCrop", (2, 2, 3), height=2, width=2)
case("RandomFlip", (1, 1, 3))
case("RandomRotation", (3, 3, 1), factor=(0.25, 0.25))
case("RandomTranslation", (3, 4, 1), height_factor=(0.5, 0.5), width_factor=(-0.3, -0.3))
case("RandomZoom", (4, 4, 1), height_factor=(0.3, 0.3))
case("RandomTranslation", (3, 4, 1), height_factor=(0, 0), width_factor=(0.25, 0.25), fill_mode="wrap")
for mode in ("nearest", "constant"):
    case("RandomRotation", (3, 4, 1), factor=(0.1, 0.1), fill_mode=mode, fill_value=0.5)
case("RandomBrightness", (2, 2, 3), factor=(0.002, 0.002))
case("RandomContrast", (2, 2, 3), factor=0.0)


def pattern(shape, seed):
    place = np.arange(int(np.prod(shape)))
    return (2 * np.sin(1.3 * seed + 2.1 * place + 0.37 * place**2 + 0.4)).reshape(shape).astype("float32")


def numbers(tensor):
    values = np.array(tf.convert_to_tensor(tensor), "float64").ravel()
    return [int(v) if v == int(v) else float(f"{v:.6g}") for v in values]


def make_input(class_name, shape, seed):
    values = pattern((2, *shape), seed)
    if class_name == "Embedding":
        return tf.constant(np.floor(1.49 * np.abs(values)))
    return tf.constant(np.maximum(values, 0) if class_name == "Masking" else values)


def apply(layer, inputs, masks, training):
    for x, mask in zip(inputs, masks, strict=True):
        if mask:
            x._keras_mask = tf.cast(mask, "bool")
    if type(layer).__name__ == "LSTM":
        return tf.nest.flatten(layer(inputs[0], initial_state=inputs[1:] or None, training=training))
    if type(layer).__name__ == "MultiHeadAttention":
        return [layer(*inputs, training=training)]
    return [layer(inputs if len(inputs) > 1 else inputs[0], training=training)]


def record(generation, class_name, options, shapes, masks):
    """Runs the layer in training. The loss weighs output i by the pattern of seed 20 + i."""
    layer = getattr((keras if generation == 3 else tf_keras).layers, class_name)(**options, name="layer")
    config = json.loads(json.dumps(layer.get_config(), default=lambda value: value.tolist()))
    inputs = [make_input(class_name, shape, seed) for seed, shape in enumerate(shapes)]
    apply(layer, inputs, masks, False)
    for seed, weight in enumerate(layer.weights, 10):
        values = pattern(weight.shape, seed) / 2
        weight.assign(tf.cast(np.abs(values) if "variance" in weight.name else values, weight.dtype))
    if class_name == "Normalization":
        layer.finalize_state()
    learned = [weight.value if generation == 3 else weight for weight in layer.trainable_weights]
    sources = learned + ([] if class_name in NO_INPUT_GRADIENT else inputs)
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = apply(layer, inputs, masks, True)
        loss = sum(tf.reduce_sum(y * pattern(y.shape, seed)) for seed, y in enumerate(outputs, 20))
    mask = getattr(outputs[0], "_keras_mask", None)
    config.pop("dtype")
    return {
        "keras": generation,
        "class": class_name,
        "config": config,
        "inputs": [{"shape": shape, "mask": given} for shape, given in zip(shapes, masks, strict=True)],
        "weights": [list(weight.shape) for weight in layer.weights],
        "outputs": [{"shape": list(y.shape), "values": numbers(y)} for y in outputs],
        "mask": None if mask is None else numbers(mask),
        "gradients": [numbers(gradient) for gradient in tape.gradient(loss, sources, unconnected_gradients="zero")],
        "moving": [numbers(weight) for weight in layer.weights if "moving" in weight.name],
    }


def layout(model):
    """Each layer after the input as "name class parameters shape"."""
    return [
        f"{layer.name} {type(layer).__name__} {layer.count_params()} "
        + "x".join(str(size or "?") for size in layer.output.shape)
        for layer in model.layers[1:]
    ]


def main():
    folder = Path(__file__).parent
    lines = [json.dumps(record(*arguments), separators=(",", ":")) for arguments in CASES]
    (folder / "layers.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
    networks = {
        "resnet50": keras.applications.ResNet50(weights=None),
        "mobilenet_v2": keras.applications.MobileNetV2(weights=None, alpha=0.35, input_shape=(99, 64, 3), classes=7),
    }
    for name, model in networks.items():
        (folder / f"{name}.txt").write_text("\n".join(layout(model)) + "\n")


if __name__ == "__main__":
    main()
