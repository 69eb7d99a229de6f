"""A new output layer, fitted to the network's channels before the rest is let move.

Starting from a blank layer wastes the few steps that a small table gives, and its gradients
distort the other layers (Kumar et al. 2022, arXiv:2202.10054).
"""

import numpy as np

from ...arrays import Array

#: This times half the squared weights is added to the loss summed over the rows.
_WEIGHT_DECAY = 10.0


def linear_probe(channels: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """Give the weights and biases of a logistic regression on class probabilities."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    centre = channels.mean(axis=0)
    x = np.column_stack([channels - centre, np.ones(len(y))])

    def loss(flat: Array) -> tuple[float, Array]:
        layer = flat.reshape(x.shape[1], -1)
        logs, decay = log_softmax(x @ layer, axis=1), _WEIGHT_DECAY * layer
        decay[-1] /= 100  # the biases need only stay finite where a class has no rows
        gradient = x.T @ (weights[:, None] * (np.exp(logs) - y)) + decay
        return np.vdot(decay, layer) / 2 - weights @ np.sum(y * logs, axis=1), gradient.ravel()

    best = minimize(loss, np.zeros(x.shape[1] * y.shape[1]), jac=True, method="L-BFGS-B")
    layer = best.x.reshape(x.shape[1], -1)
    return layer[:-1], layer[-1] - centre @ layer[:-1]
