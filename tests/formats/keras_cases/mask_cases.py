"""Cases about masks that are given by hand or lost on the way, and about activity penalties."""

import tensorflow as tf
from graph_cases import compiled
from recorder import case


def embedded(K, L, width=3):
    tokens = K.Input((5,), dtype="int32", name="tokens")
    return tokens, L.Embedding(9, width, mask_zero=True)(tokens)


def operations(K):
    return getattr(K, "ops", tf)


def attended(L, x):
    return L.LayerNormalization()(L.Add()([x, L.MultiHeadAttention(1, 2)(x, x)]))


@case("k2h5 k3zip")
def given_masks(K, L):
    """Masks from comparisons replace an Embedding's, also beside an initial state and in a nested model."""
    (tokens, words), start = embedded(K, L), K.Input((2,), name="start")
    common = operations(K).logical_or(tokens > 3, operations(K).equal(tokens, tokens[:, :1]))
    steps = L.BatchNormalization(momentum=0.5)(L.Dense(2)(words), mask=common)
    parts = [L.GRU(2)(words, initial_state=start, mask=operations(K).not_equal(tokens, 0)),
             L.Bidirectional(L.SimpleRNN(2))(words, initial_state=[start, start], mask=common),
             L.LSTM(2)(L.TimeDistributed(L.Dense(2))(words, mask=tokens < 7)),
             L.GlobalAveragePooling1D()(steps),
             L.GRU(2)(words, mask=None),
             K.Sequential([L.GlobalAveragePooling1D()])(L.Dense(2)(words), mask=common)]
    return compiled(K.Model([tokens, start], L.Concatenate(name="y")(parts)), K.optimizers.SGD(0.3))


@case("k2h5 k3zip")
def given_softmax_mask(K, L):
    """Attention by hand: a Softmax over the steps that a mask allows."""
    tokens = K.Input((5,), dtype="int32", name="tokens")
    words = L.Embedding(9, 3)(tokens)
    weights = L.Softmax()(L.Flatten()(L.Dense(1)(words)), mask=tokens > 0)
    return compiled(K.Model(tokens, L.Dot(1, name="y")([weights, words])), K.optimizers.SGD(0.5))


@case("k3zip")
def given_attention_masks(K, L):
    """All of attention's masks at once. Keras replaces the query_mask by the queries' own."""
    tokens, words = embedded(K, L)
    first = K.ops.equal(tokens, tokens[:, :1])
    y = L.MultiHeadAttention(2, 2, name="y")(
        words, L.Dense(2)(words), query_mask=tokens > 4, value_mask=first | (tokens != 2),
        key_mask=first | (tokens < 7), attention_mask=(first | (tokens != 4))[:, None, :], use_causal_mask=True)
    return compiled(K.Model(tokens, y), K.optimizers.SGD(0.3))


@case("k2h5 k3zip")
def attention_deletes_masks(K, L):
    """Keras 3's attention deletes its inputs' masks, so the second block has none. The pooling's is stored."""
    tokens, words = embedded(K, L)
    y = L.GlobalAveragePooling1D(name="y")(attended(L, attended(L, words)))
    return compiled(K.Model(tokens, y), K.optimizers.SGD(0.2))


@case("k2h5 k3zip")
def state_beside_a_mask(K, L):
    """Keras 3 ignores the mask of a sequence that comes with an initial state, but passes it on."""
    (tokens, words), start = embedded(K, L), K.Input((2,), name="start")
    y = L.LSTM(2, name="y")(L.GRU(2, return_sequences=True, go_backwards=True)(words, initial_state=start))
    return compiled(K.Model([tokens, start], y), K.optimizers.SGD(0.5))


@case("k2h5 k3zip")
def masks_through_functions(K, L):
    """A cast that changes nothing keeps the mask, and the function relu ends it."""
    tokens, words = embedded(K, L)
    parts = [L.GRU(2)(operations(K).cast(words, "float32")), L.GRU(2)(K.activations.relu(words))]
    return compiled(K.Model(tokens, L.Concatenate(name="y")(parts)), K.optimizers.SGD(0.5))


@case("k2h5", refused="saved.keras")
@case("k3zip", refused="saved.h5")
def mask_inside_time_distributed(K, L):
    """Only Keras 2 passes on a mask that is made inside TimeDistributed."""
    tokens = K.Input((6,), dtype="int32", name="tokens")
    letters = L.TimeDistributed(L.Embedding(9, 3, mask_zero=True))(L.Reshape((2, 3))(tokens))
    return compiled(K.Model(tokens, L.TimeDistributed(L.GRU(2), name="y")(letters)), K.optimizers.SGD(0.5))


@case("k2h5 k3zip")
def statistics_inside_time_distributed(K, L):
    """Keras 3 takes them step by step, and Keras 2 moves those of a nested model twice. Padding is left out."""
    tokens, words = embedded(K, L)
    hidden = L.TimeDistributed(L.BatchNormalization(momentum=0.8))(L.Dense(3, "tanh")(words))
    inner = K.Sequential([L.BatchNormalization(momentum=0.8, epsilon=0.1), L.Dense(2)])
    y = L.TimeDistributed(inner, name="y")(L.Conv1D(2, 2)(hidden))
    return compiled(K.Model(tokens, y), K.optimizers.SGD(0.05))


@case("k2h5 k3zip")
def activity_everywhere(K, L):
    """Activity penalties on states, attention, both wrappers, a nested model, and as a layer."""
    penalty = {"activity_regularizer": K.regularizers.L1L2(0.01, 0.02)}
    x = K.Input((4, 2), name="x")
    hidden = L.MultiHeadAttention(1, 2, **penalty)(x, x, return_attention_scores=True)[0]
    hidden = L.TimeDistributed(L.Dense(2, **penalty))(hidden)
    hidden = L.TimeDistributed(K.Sequential([L.Dense(2, **penalty)]))(hidden)
    hidden = L.Bidirectional(L.GRU(1, return_sequences=True, **penalty))(L.ActivityRegularization(0.03, 0.01)(hidden))
    return compiled(K.Model(x, L.Dense(2, name="y")(L.LSTM(2, return_state=True, **penalty)(hidden)[2])),
                    K.optimizers.SGD(0.2))
