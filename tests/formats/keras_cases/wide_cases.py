"""Cases about sequences, decoders, attention, operations and image layers."""

import numpy as np
import tensorflow as tf
from graph_cases import compiled
from recorder import case


def flat(L, parts):
    return L.Concatenate(name="y")([L.Flatten()(part) for part in parts])


@case("k2h5 k3zip")
def sequence_convolutions(K, L):
    """Every one-dimensional convolution, pooling and resizing layer, on sequences of any length."""
    x = K.Input((None, 4), name="x")
    h = L.SeparableConv1D(4, 2, depth_multiplier=2, padding="same")(L.Conv1D(6, 3, groups=2, padding="causal")(x))
    h = L.UpSampling1D(3)(L.DepthwiseConv1D(3, strides=2, padding="same", activation="tanh")(h))
    h = L.Conv1DTranspose(3, 3, strides=2, output_padding=1)(L.Cropping1D((0, 2))(h))
    h = L.MaxPooling1D(3, 2, padding="same")(L.ZeroPadding1D((3, 0))(h))
    return compiled(K.Model(x, L.AveragePooling1D(2, name="y")(h)), K.optimizers.SGD(0.1))


@case("k2h5 k3zip")
def u_net(K, L):
    """Transposed convolutions, upsampling and instance normalization on images of any size."""
    x = K.Input((None, None, 2), name="x")
    h = L.GroupNormalization(-1)(L.Conv2D(4, 3, strides=2, padding="same")(x))
    up = L.Conv2DTranspose(3, (4, 3), strides=2, padding="same", activation="tanh")(h)
    h = L.Concatenate()([up, L.UpSampling2D(interpolation="bilinear")(h), L.UpSampling2D()(h)])
    h = L.Conv2DTranspose(2, 2, dilation_rate=1, strides=(3, 1), output_padding=(1, 0))(L.Cropping2D(((1, 0), (0, 2)))(h))
    return compiled(K.Model(x, L.PReLU(shared_axes=[1, 2], name="y")(h)), K.optimizers.SGD(0.05))


@case("k2h5 k3zip", steps=0, warm=0)
def resizing(K, L):
    """Resizing by each method, crops, and the layers that do nothing outside training."""
    x = K.Input((7, 9, 2), name="x")
    h = x
    for layer in [L.RandomFlip(), L.RandomRotation(0.1), L.RandomTranslation(0.1, (0, 0.2)), L.RandomZoom(0.2),
                  L.RandomContrast(0.3), L.RandomBrightness(0.2), L.GaussianNoise(1.0), L.GaussianDropout(0.5),
                  L.AlphaDropout(0.3)]:
        h = layer(h)
    methods = ["bilinear", "nearest", "bicubic", "area", "lanczos3", "lanczos5"]
    parts = [L.Resizing(4, 11, interpolation=method)(h) for method in methods]
    parts += [L.Resizing(3, 3, crop_to_aspect_ratio=True)(h), L.CenterCrop(4, 6)(h), L.CenterCrop(8, 5)(h)]
    return compiled(K.Model(x, flat(L, parts)), "sgd")


@case("k2h5 k3zip")
def encoder_decoder(K, L):
    """States pass from a Bidirectional GRU into a GRU and a SimpleRNN, whose input is a repeated vector."""
    x = K.Input((None, 3), name="x")
    last, forward, backward = L.Bidirectional(L.GRU(4, return_state=True), merge_mode="ave")(x)
    steps = L.GRU(4, return_sequences=True, reset_after=False)(L.RepeatVector(3)(last), initial_state=forward)
    steps = L.SimpleRNN(4, return_sequences=True, use_bias=False)(steps, initial_state=backward)
    both = L.Bidirectional(L.SimpleRNN(4), merge_mode=None)(steps, initial_state=[forward, backward])
    return compiled(K.Model(x, L.Multiply(name="y")(list(both))), K.optimizers.SGD(0.5))


@case("k2h5 k3zip", steps=0)
def bidirectional_hard_gates(K, L):
    """hard_sigmoid gates inside wrappers, with a backward layer of another kind."""
    gates = {"recurrent_activation": "hard_sigmoid"}
    both = L.Bidirectional(L.LSTM(3, **gates), backward_layer=L.GRU(3, go_backwards=True, **gates), name="y")
    return compiled(K.Sequential([K.Input((5, 3), name="x"), both]), K.optimizers.SGD(0.1))


@case("k2h5 k2zip k3zip", labels="index")
def masked_transformer(K, L):
    """Padding is masked in self-attention, and passes through wrappers into the pooling."""
    x = K.Input((None,), dtype="int32", name="x")
    h = L.Embedding(9, 4, mask_zero=True)(x)
    h = L.LayerNormalization()(L.MultiHeadAttention(2, 3)(h, h))
    h = L.TimeDistributed(L.Dense(3, "tanh"))(L.Bidirectional(L.GRU(2, return_sequences=True))(h))
    y = L.Dense(3, "softmax", name="y")(L.GlobalAveragePooling1D()(h))
    return compiled(K.Model(x, y), K.optimizers.SGD(0.3), "sparse_categorical_crossentropy")


@case("k2h5 k3zip")
def cross_attention(K, L):
    """Keys apart from values, a given mask, returned scores, attention over an image, and EinsumDense."""
    x = K.Input((4, 3), name="x")
    values, keys = L.Dense(5)(x[:, :3]), L.Dense(5)(x[:, 1:])
    mask = x + np.array([9, 0, 0], "float32") > -0.5
    attention = L.MultiHeadAttention(2, 3, value_dim=2, output_shape=(2, 3), use_bias=False)
    image, scores = attention(x, values, key=keys, attention_mask=mask, return_attention_scores=True)
    parts = [L.MultiHeadAttention(2, 2, attention_axes=axes)(image, image) for axes in (None, (1,))]
    parts.append(L.EinsumDense("abcd,cde->aeb", (2, None), bias_axes="e", activation="tanh")(image))
    parts.append(L.EinsumDense("...x,xy->...y", 2, bias_axes="y")(L.LayerNormalization(axis=[2, 3])(image)))
    return compiled(K.Model(x, flat(L, [*parts, scores])), K.optimizers.SGD(0.3))


@case("k2h5 k3zip")
def frames(K, L):
    """A nested model on each frame, and weights under constraints."""
    limits = K.constraints
    frame = K.Sequential([K.Input((4, 4, 2)), L.Conv2D(3, 3, kernel_constraint=limits.MaxNorm(0.5, [0, 1, 2])),
                          L.Flatten(), L.Dense(4, kernel_constraint=limits.UnitNorm(), bias_constraint=limits.NonNeg())])
    last = L.Dense(2, kernel_constraint=limits.MinMaxNorm(0.2, 0.6, rate=0.5), name="y")
    model = K.Sequential([K.Input((3, 4, 4, 2), name="x"), L.TimeDistributed(frame), L.UnitNormalization(), last])
    return compiled(model, K.optimizers.SGD(0.3))


@case("k2h5 k3h5 k3zip")
def operations(K, L):
    """Operations of every kind, on tensors, numbers and arrays."""
    x = K.Input((4, 3), name="x")
    h = L.Dense(4, "tanh")(x)
    if K.__name__ == "keras":
        o = K.ops
        parts = [o.mean(h, [1, 2], keepdims=True), o.max(h, 1), o.var(h, -1), o.concatenate([h, x], -1), o.flip(h, 1),
                 o.clip(h, -0.3, 0.5), o.gelu(h), o.gelu(h, approximate=False), o.leaky_relu(h, 0.1), o.softmax(h, 1),
                 o.transpose(h, (0, 2, 1)), o.matmul(h, x), o.normalize(h, -1), o.rsqrt(o.exp(h)),
                 o.norm(h, axis=-1, keepdims=True)]
    else:
        o = tf
        parts = [tf.reduce_mean(h, [1, 2], keepdims=True), tf.reduce_max(h, 1), tf.math.reduce_variance(h, -1),
                 tf.concat([h, x], -1), tf.reverse(h, [1]), tf.clip_by_value(h, -0.3, 0.5), tf.nn.gelu(h, True),
                 tf.nn.gelu(h), tf.nn.leaky_relu(h), tf.nn.softmax(h, 1), tf.transpose(h, (0, 2, 1)), h @ x,
                 tf.math.l2_normalize(h, -1), tf.math.rsqrt(tf.exp(h)), tf.norm(h, axis=-1, keepdims=True),
                 K.applications.resnet50.preprocess_input(x[:, None]) / 100]
    parts += [h[:, None, ..., ::-2], h[:, -1, 1:-1], 2 / (h**2 + 1), -h * np.arange(4, dtype="float32"),
              o.where(h > 0.1, h, 0.5) + o.cast(h <= 0.0, "float32"), o.stack([h, o.abs(h)], 1), o.split(h, 2, -1)[1],
              o.squeeze(o.expand_dims(o.reshape(h, (-1, 16)), 1), 1), o.tile(x, (1, 2, 1)),
              o.pad(h, [[0, 0], [1, 2], [0, 0]]), o.maximum(h, 0.2)]
    return compiled(K.Model(x, flat(L, parts)), K.optimizers.SGD(0.5))


@case("k2h5 k3zip")
def operation_ends_a_mask(K, L):
    """The LSTM after an operation reads the padding."""
    x = K.Input((6,), dtype="int32", name="x")
    return compiled(K.Model(x, L.LSTM(3, name="y")(L.Embedding(9, 4, mask_zero=True)(x) * 2.0)), K.optimizers.SGD(0.5))
