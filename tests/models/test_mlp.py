import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier, MLPRegressor

from pavesearch.models.mlp import initial_weights, layers_of
from tests.models.problems import accuracy, blobs, fit, frozen

FOLD = blobs(gap=2, shares=[0.5, 0.3, 0.2])


@pytest.mark.filterwarnings("ignore:Got `batch_size`")
@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic"])
@pytest.mark.parametrize("loss", ["cross_entropy", "mse"])
def test_training_follows_scikit_learn_step_by_step(activation, loss):
    spec = f"mlp:units=7,batch_size=50,epochs=8,learning_rate=0.01,l2=0.5,balanced=false,loss={loss}"
    fitted = fit(spec, FOLD, activation=activation)
    z, y = fitted.scaler(FOLD.x[FOLD.train]), FOLD.y[FOLD.train]

    # Its squared error is halved and summed over the outputs, where ours is their mean: 3/2 of ours.
    kind, targets, l2 = (MLPRegressor, np.eye(3)[y], 0.75) if loss == "mse" else (MLPClassifier, y, 0.5)
    oracle = kind(hidden_layer_sizes=(7, 7), activation=activation, learning_rate_init=0.01, alpha=l2)
    oracle.partial_fit(z, targets, **({} if loss == "mse" else {"classes": [0, 1, 2]}))
    del oracle._optimizer
    rng = np.random.default_rng(FOLD.seed)
    start = layers_of(initial_weights(fitted.widths, activation, rng).astype(float), fitted.widths)
    oracle.coefs_, oracle.intercepts_ = [layer[:-1] for layer in start], [layer[-1] for layer in start]
    for _ in range(8):
        for batch in np.split(rng.permutation(len(z)), [50, 100]):
            oracle.partial_fit(z[batch], targets[batch])

    expected = oracle.predict(z) if loss == "mse" else oracle.predict_proba(z)
    ours = (fitted.outputs if loss == "mse" else fitted.scores)(FOLD.x[FOLD.train])
    np.testing.assert_allclose(ours, expected, atol=1e-3)


@pytest.mark.parametrize("loss", ["cross_entropy", "mse"])
def test_the_curve_holds_the_training_loss(loss):
    fitted = fit(f"mlp:epochs=2,learning_rate=1e-9,balanced=false,loss={loss}", FOLD)
    x, hot = FOLD.x[FOLD.train], np.eye(3)[FOLD.y[FOLD.train]]
    expected = (
        np.mean((fitted.outputs(x) - hot) ** 2)
        if loss == "mse"
        else -np.log(fitted.scores(x)[hot == 1]).mean()
    )
    assert fitted.curves()["train_loss"] == pytest.approx([expected] * 2, rel=1e-4)


def test_a_plateau_stops_training_unless_patience_is_null():
    spec = "mlp:units=4,epochs=30,tolerance=10"
    assert len(fit(spec, FOLD, patience=3).train_loss) == 4
    assert len(fit(spec, FOLD, patience=None).train_loss) == 30


@pytest.mark.parametrize(
    ("spec", "columns", "weights"),
    [
        (
            "mlp:layers=1,units=22,activation=logistic,batch_size=8,epochs=1000,patience=null",
            28,
            29 * 22 + 23 * 3,
        ),
        ("mlp:layers=4,units=40,batch_size=200,epochs=500", 28, 29 * 40 + 3 * 41 * 40 + 41 * 3),
        ("mlp:layers=1,units=14,activation=tanh,loss=mse,batch_size=8", 12, 13 * 14 + 15 * 3),
    ],
)
def test_the_papers_networks(spec, columns, weights):
    fold = blobs(columns=columns, gap=8)
    fitted = fit(spec, fold)
    assert fitted.size == weights
    assert accuracy(fitted, fold) > 0.9


def test_the_seed_changes_the_network():
    assert not np.allclose(fit("mlp:epochs=1", FOLD).theta, fit("mlp:epochs=1", frozen(FOLD, seed=1)).theta)


def test_divergence_fails_the_fit():
    with pytest.raises(FloatingPointError, match="learning_rate"):
        fit("mlp:learning_rate=1e30", FOLD)
