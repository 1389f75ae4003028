"""Cases about layers and the shape of the graph. Each is saved after a few updates."""

from recorder import case


def compiled(model, optimizer, loss="mse", metrics=None, **options):
    model.compile(optimizer=optimizer, loss=loss, metrics=metrics, **options)
    return model


@case("k2h5 k3zip")
def merge_layers(K, L):
    """Average, Maximum, Minimum, Subtract and a normalized Dot."""
    x = K.Input((4,), name="x")
    a, b = L.Dense(3, "tanh")(x), L.Dense(3)(x)
    parts = [L.Average()([a, b]), L.Maximum()([a, b]), L.Subtract()([L.Minimum()([a, b]), b]),
             L.Dot(1, normalize=True)([a, b])]
    return compiled(K.Model(x, L.Concatenate(name="y")(parts)), K.optimizers.SGD(0.1, momentum=0.5))


@case("k2zip k3zip", labels="index")
def masked_lstm(K, L):
    """A mask from an Embedding passes through an LSTM and a Dense layer into a backward LSTM."""
    x = K.Input((6,), dtype="int32", name="x")
    hidden = L.Dense(3)(L.LSTM(3, return_sequences=True, unit_forget_bias=False)(L.Embedding(9, 4, mask_zero=True)(x)))
    y = L.Dense(3, "softmax", name="y")(L.LSTM(4, go_backwards=True)(hidden))
    return compiled(K.Model(x, y), K.optimizers.SGD(0.5), "sparse_categorical_crossentropy", ["accuracy"])


@case("k2h5", labels="index")
def masked_tagging(K, L):
    """A class for each token of any length: padding counts in neither the loss nor the accuracy."""
    model = K.Sequential([K.Input((None,), dtype="int32", name="x"), L.Embedding(9, 4, mask_zero=True),
                          L.LSTM(3, return_sequences=True), L.Dense(4, "softmax", name="y")])
    return compiled(model, K.optimizers.SGD(0.5), "sparse_categorical_crossentropy", ["accuracy"])


@case("k2h5 k3zip")
def lstm_options(K, L):
    """An LSTM without a bias and with other activations, regularized, that also returns its state."""
    x = K.Input((5, 3), name="x")
    lstm = L.LSTM(4, activation="softsign", use_bias=False, return_state=True, recurrent_regularizer=K.regularizers.L2(0.05))
    _, hidden, cell = lstm(x)
    return compiled(K.Model(x, L.Dense(2, name="y")(L.Add()([hidden, cell]))), K.optimizers.RMSprop(0.01))


@case("k2h5 k3zip", steps=0)
def lstm_hard_gates(K, L):
    """The gates of old LSTMs, hard_sigmoid, differ between the generations; dropout is off in prediction."""
    model = K.Sequential([K.Input((5, 3), name="x"),
                          L.LSTM(4, recurrent_activation="hard_sigmoid", dropout=0.2, recurrent_dropout=0.3, name="y")])
    return compiled(model, "adam")


@case("k2h5 k3h5")
def activations_inside_layers(K, L):
    """Layers with weights whose activations the other generation lacks or computes differently."""
    names = ["hard_silu", "leaky_relu", "relu6", "log_softmax"] if hasattr(K, "ops") else ["swish", "gelu"]
    model = K.Sequential([K.Input((4, 4, 2), name="x"), L.Conv2D(3, 3, activation="hard_sigmoid"), L.Flatten(),
                          *(L.Dense(4, name, name=name) for name in names)])
    return compiled(model, K.optimizers.Adam(0.02))


@case("k2h5 k3zip")
def layers_as_activations(K, L):
    """Activations that are given as layers, one of them under an activity regularizer."""
    model = K.Sequential([K.Input((4,), name="x"), L.Dense(5, L.LeakyReLU(0.1), activity_regularizer=K.regularizers.L2(0.1)),
                          L.Dense(3, L.ELU(0.5), name="y")])
    return compiled(model, K.optimizers.Adam(0.03))


@case("k2h5 k3zip", labels="normal binary")
def dictionary_ends(K, L):
    """Inputs and outputs in dictionaries whose keys are neither the layers' names nor in their order."""
    tall, wide = K.Input((3,), name="tall"), K.Input((2,), name="wide")
    hidden = L.Dense(4, "tanh")(L.Concatenate()([tall, wide]))
    outputs = {"yes": L.Dense(1, "sigmoid", name="flag")(hidden), "amount": L.Dense(2, name="size")(hidden)}
    return compiled(K.Model({"second": tall, "first": wide}, outputs), K.optimizers.Adam(0.03),
                    {"yes": "binary_crossentropy", "amount": "mae"}, loss_weights={"yes": 2.0, "amount": 0.5})


@case("k2h5 k2zip k3zip")
def nested_twice(K, L):
    """A half-frozen model with two outputs, holding a Sequential with no input of its own, called twice."""
    inner_x = K.Input((4,), name="inner_x")
    chain = K.Sequential([L.Dense(4, trainable=False), L.BatchNormalization(momentum=0.7), L.Dense(4, "tanh")])
    features = chain(inner_x)
    inner = K.Model(inner_x, [features, L.Dense(4)(features)], name="inner")
    x = K.Input((4,), name="x")
    first, second = inner(x)
    y = L.Add(name="y")([first, inner(second)[1]])
    return compiled(K.Model(x, y), K.optimizers.SGD(0.05, momentum=0.5))


@case("k2h5 k3zip")
def nested_model_last(K, L):
    """A model's output comes straight from a nested model."""
    head_x, x = K.Input((3,), name="head_x"), K.Input((4,), name="x")
    head = K.Model(head_x, L.Dense(2)(head_x), name="y")
    return compiled(K.Model(x, head(L.Dense(3, "tanh")(x))), K.optimizers.Adam(0.03))


@case("k2zip k3h5", labels="one_hot")
def unknown_image_size(K, L):
    """Images of any size through padding, convolutions, both poolings and a global maximum."""
    model = K.Sequential([K.Input((None, None, 2), name="x"), L.ZeroPadding2D(1), L.Conv2D(4, 3, strides=2, groups=2),
                          L.SeparableConv2D(3, 2, padding="same", activation="selu"), L.AveragePooling2D(2, 1, "same"),
                          L.MaxPooling2D((2, 1)), L.GlobalMaxPooling2D(), L.Dense(3, name="y")])
    loss = K.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.1)
    return compiled(model, K.optimizers.Adam(0.02), loss, ["categorical_accuracy"])


@case("k2h5 k3zip")
def squeeze_and_excite(K, L):
    """MobileNetV3's gate, written with operators on tensors and constants."""
    x = K.Input((3, 3, 2), name="x")
    features = L.Conv2D(3, 1)(L.Rescaling([0.5, 2.0], [0.1, -0.1])(x))
    gate = L.Conv2D(3, 1)(L.GlobalAveragePooling2D(keepdims=True)(features))
    gate = L.ReLU(6.0)(gate + 3.0) * (1.0 / 6.0)
    return compiled(K.Model(x, L.Flatten(name="y")(1.0 - (features * gate - features) / 2.0)), K.optimizers.SGD(0.3))


@case("k3zip")
def masks_reorder_layers(K, L):
    """Keras 3 computes a mask with operators, which make one of two like layers deeper than the other."""
    x = K.Input((4, 3), name="x")
    plain = L.LSTM(2)(L.Activation("tanh")(L.Dense(3)(x)))
    masked = L.LSTM(2)(L.Masking()(L.Dense(3)(x)))
    return compiled(K.Model(x, L.Subtract(name="y")([plain, masked])), K.optimizers.Adam(0.03))


@case("k3zip")
def masks_through_merges(K, L):
    """The same for masks through Add and Concatenate, beside a branch without one."""
    tokens, x = K.Input((4,), dtype="int32", name="tokens"), K.Input((4, 3), name="x")
    plain = L.LSTM(2)(L.Activation("tanh")(L.Activation("elu")(L.Dense(3)(x))))
    words = L.Embedding(9, 3, mask_zero=True)(tokens)
    masked = L.LSTM(2)(L.Concatenate()([L.Add()([words, words, words]), L.Dense(3)(x)]))
    return compiled(K.Model([tokens, x], L.Subtract(name="y")([plain, masked])), K.optimizers.SGD(0.2))
