"""Print the floating-point operations of one example's training step, counted from a Keras model's shapes.

Usage: operations.py MODEL

Only products and convolutions count, as if done directly: the forward pass and both gradients, but none for the
model's input. Causal attention counts half, and nothing is counted twice for being computed again.
"""

import sys
from math import prod
from typing import Any

import keras
from keras import layers


def follows_weights(tensor: Any) -> bool:
    """Whether training needs its gradient."""
    operation, node, _ = tensor._keras_history
    inputs = operation._inbound_nodes[node].input_tensors
    return bool(getattr(operation, "trainable_weights", None)) or any(map(follows_weights, inputs))


def count_multiplications(layer: Any, call: Any) -> tuple[float, float]:
    """Those of the forward pass: by the layer's input, and by anything else."""
    inputs, outputs = (prod(tensors[0].shape[1:-1]) for tensors in (call.input_tensors, call.outputs))
    if isinstance(layer, layers.Conv2DTranspose):
        return inputs * prod(layer.kernel.shape), 0
    if isinstance(layer, (layers.Dense, layers.Conv2D, layers.DepthwiseConv2D)):
        return outputs * prod(layer.kernel.shape), 0
    if isinstance(layer, layers.RNN):
        return inputs * prod(layer.cell.kernel.shape), inputs * prod(layer.cell.recurrent_kernel.shape)
    if isinstance(layer, layers.MultiHeadAttention):
        first = sum(prod(each.kernel.shape) for each in (layer.query_dense, layer.key_dense, layer.value_dense))
        pairs = inputs * inputs / (2 if call.arguments.kwargs.get("use_causal_mask") else 1)
        mixing = pairs * layer.num_heads * (layer.key_dim + layer.value_dim)
        return inputs * first, mixing + inputs * prod(layer.output_dense.kernel.shape)
    return 0, 0


def count_operations(model: Any) -> float:
    multiplications = 0.0
    for layer in model.layers:
        if layer.weights:
            call = layer._inbound_nodes[-1]
            by_input, others = count_multiplications(layer, call)
            multiplications += by_input * (3 if follows_weights(call.input_tensors[0]) else 2) + others * 3
    return 2 * multiplications


if __name__ == "__main__":
    print(count_operations(keras.models.load_model(sys.argv[1], compile=False)))
