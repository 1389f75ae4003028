"""Cases about optimizers, schedules, losses and metrics. Each is saved after a few updates."""

from recorder import case


def small(K, optimizer, loss, metrics=None, units=3, activation=None):
    model = K.Sequential([K.Input((4,), name="x"), K.layers.Dense(5, "tanh"), K.layers.Dense(units, activation, name="y")])
    model.compile(optimizer=optimizer, loss=loss, metrics=metrics)
    return model


@case("k2h5 k3zip")
def adadelta_log_cosh(K, L):
    """Adadelta with a large epsilon; log-cosh, with the cosine similarity as a metric."""
    optimizer = K.optimizers.Adadelta(1.0, rho=0.8, epsilon=1e-3)
    return small(K, optimizer, K.losses.LogCosh(), [K.metrics.CosineSimilarity(name="cosine")])


@case("k2zip k3h5", labels="index")
def adamax_top_k(K, L):
    """Adamax under a cycling PolynomialDecay; sparse cross-entropy with top-2 accuracy."""
    schedule = K.optimizers.schedules.PolynomialDecay(0.05, 3, end_learning_rate=0.01, power=2, cycle=True)
    metrics = ["accuracy", K.metrics.SparseTopKCategoricalAccuracy(2, name="top_2")]
    return small(K, K.optimizers.Adamax(schedule, beta_1=0.7), "sparse_categorical_crossentropy", metrics, 5, "softmax")


@case("k3zip", labels="binary")
@case("k2h5", labels="binary", steps=0)  # Keras 2's Nadam trains differently in a graph and eagerly.
def nadam_precision_recall_auc(K, L):
    """Nadam with weight decay; precision, recall and both areas under the curve."""
    M = K.metrics
    metrics = [M.Precision(name="precision"), M.Recall(0.4, name="recall"), M.AUC(name="auc"),
               M.AUC(50, curve="PR", name="pr")]
    return small(K, K.optimizers.Nadam(0.03, weight_decay=0.2), "binary_crossentropy", metrics, 1, "sigmoid")


@case("k2h5", labels="one_hot")
def legacy_nadam_kl_divergence(K, L):
    """Legacy Nadam, which stores its momentum product; KL divergence with top-2 accuracy."""
    metrics = [K.metrics.TopKCategoricalAccuracy(2)]
    return small(K, K.optimizers.legacy.Nadam(0.03), "kl_divergence", metrics, 4, "softmax")


@case("k2h5", labels="positive")
def legacy_adamax_poisson(K, L):
    """Legacy Adamax with decay; the Poisson loss."""
    return small(K, K.optimizers.legacy.Adamax(0.05, decay=0.1), "poisson", ["msle"], 2, "softplus")


@case("k2h5", labels="binary")
def legacy_adadelta_hinge(K, L):
    """Legacy Adadelta with clipnorm; the squared hinge on labels of 0 and 1."""
    return small(K, K.optimizers.legacy.Adadelta(1.0, epsilon=1e-3, clipnorm=0.5), "squared_hinge", ["hinge"])


@case("k2h5")
def legacy_adagrad_summed_loss(K, L):
    """Legacy Adagrad; a loss that is summed over the batch."""
    return small(K, K.optimizers.legacy.Adagrad(0.1), K.losses.MeanAbsoluteError(reduction="sum"))


@case("k2h5")
def legacy_rmsprop_centered(K, L):
    """Legacy RMSprop with all three slots."""
    return small(K, K.optimizers.legacy.RMSprop(0.01, momentum=0.5, centered=True), "huber")


@case("k2zip k3zip", steps=7)
def amsgrad_cosine_restarts(K, L):
    """AdamW with amsgrad and clipvalue, across a restart of CosineDecayRestarts."""
    schedule = K.optimizers.schedules.CosineDecayRestarts(0.05, 4, t_mul=1.5, m_mul=0.8, alpha=0.1)
    return small(K, K.optimizers.AdamW(schedule, weight_decay=0.1, beta_2=0.6, amsgrad=True, clipvalue=0.2), "mse")


@case("k2h5", labels="binary")
def sgd_inverse_time_focal(K, L):
    """Plain SGD, for which Keras 2 still stores velocities, under InverseTimeDecay; a focal loss."""
    schedule = K.optimizers.schedules.InverseTimeDecay(2.0, 2, 0.5, staircase=True)
    loss = K.losses.BinaryFocalCrossentropy(apply_class_balancing=True, gamma=1.5, from_logits=True)
    return small(K, K.optimizers.SGD(schedule), loss, [K.metrics.BinaryAccuracy(threshold=0.0)])


@case("k2h5 k3zip", labels="index normal")
def metrics_for_each_output(K, L):
    """Losses, weights and metrics listed for each of two outputs."""
    x = K.Input((4,), name="x")
    hidden = L.Dense(5, "tanh")(x)
    model = K.Model(x, [L.Dense(3, "softmax", name="kind")(hidden), L.Dense(2, name="cost")(hidden)])
    model.compile(optimizer=K.optimizers.Adagrad(0.2), loss=["sparse_categorical_crossentropy", "mse"],
                  loss_weights=[0.5, 2.0], metrics=[["accuracy"], ["mae", "mse"]])
    return model


@case("k2h5 k3zip")
def activity_regularizers(K, L):
    """Activity regularizers on a Dense layer and on a layer without weights."""
    model = K.Sequential([K.Input((4,), name="x"), L.Dense(5, "tanh", activity_regularizer=K.regularizers.L1(0.05)),
                          L.Dense(3), L.Activation("elu", activity_regularizer=K.regularizers.L2(0.1), name="y")])
    model.compile(optimizer=K.optimizers.SGD(0.05), loss="mse", metrics=["mse"])
    return model


@case("k3zip")
def lamb_resumed(K, L):
    """Lamb with weight decay and a limit on the gradients' joint norm."""
    return small(K, K.optimizers.Lamb(0.05, weight_decay=0.1, global_clipnorm=0.5), "mae")


@case("k2h5")
def legacy_amsgrad_piecewise(K, L):
    """Legacy Adam with amsgrad, whose slots are stored kind by kind, under a schedule with one boundary."""
    schedule = K.optimizers.schedules.PiecewiseConstantDecay([4], [0.04, 0.01])
    return small(K, K.optimizers.legacy.Adam(schedule, beta_2=0.6, amsgrad=True), "mse")
