"""What a practitioner would write in NumPy or JAX for a loss matrix or a table, and seeded data to run it on."""

from pathlib import Path

import numpy as np
from peers import Array, Batch

BATCH = 64


def make_losses(path: Path, rows: int, candidates: int) -> Array:
    """Correlated real-valued losses, saved as NPY."""
    rng = np.random.default_rng(1)
    losses = rng.standard_normal((rows, candidates), "f4")
    losses += rng.standard_normal((rows, 1), "f4")
    np.abs(losses, out=losses)
    np.save(path, losses)
    return losses


def make_binary(path: Path, losses: Array) -> None:
    """Turns losses into zeros and ones in place, and saves them as NPY."""
    np.greater(losses, 1.5, out=losses)
    np.save(path, losses.astype(bool))


def make_table(path: Path, rows: int, inputs: int) -> Array:
    """Inputs and then a noisy linear class, saved as NPY."""
    rng = np.random.default_rng(1)
    x = rng.standard_normal((rows, inputs))
    table = np.column_stack([x, x.sum(1) + rng.standard_normal(rows) > 0])
    np.save(path, table)
    return table


def gather(losses: Array, n: int) -> Batch:
    """Sums the drawn rows, which is best when they are few."""
    errors = losses.mean(0, dtype="f8")

    def batch(seed: int) -> Array:
        drawn = np.random.default_rng(seed).integers(len(losses), size=n)
        return [np.abs(losses[drawn].mean(0) - errors).max() * n**0.5]

    return batch


def multiply(losses: Array, n: int, size: int) -> Batch:
    """Multiplies a batch of multiplicities into the matrix, on every core."""
    errors = losses.mean(0, dtype="f8")

    def batch(seed: int) -> Array:
        drawn = np.random.default_rng(seed).integers(len(losses), size=(size, n))
        counts = np.stack([np.bincount(rows, minlength=len(losses)) for rows in drawn]).astype("f4")
        return np.abs(counts @ losses / n - errors).max(1) * n**0.5

    return batch


def multiply_in_jax(losses: Array, n: int, size: int) -> Batch:
    """The same on a GPU. JAX's default product there rounds the losses to 10 bits, for the tensor cores."""
    import jax
    import jax.numpy as jnp

    matrix, errors = jnp.array(losses), jnp.array(losses.mean(0, dtype="f8"), "f4")

    @jax.jit
    def suprema(seed: int, matrix: Array) -> Array:
        drawn = jax.random.randint(jax.random.key(seed), (size, n), 0, len(matrix))
        counts = jax.vmap(lambda rows: jnp.bincount(rows, length=len(matrix)))(drawn).astype("f4")
        return jnp.abs(counts @ matrix / n - errors).max(1) * n**0.5

    return lambda seed: np.asarray(suprema(seed, matrix))


def thresholds(table: Array, n: int) -> Batch:
    """One input with a bias: a running sum over the sorted rows tries every threshold."""
    signs = np.where(table[np.argsort(table[:, 0]), 1] > 0, 1, -1).astype("f4")

    def batch(seed: int) -> Array:
        drawn = np.random.default_rng(seed).integers(len(table), size=(BATCH, n))
        excess = np.stack([np.bincount(rows, minlength=len(table)) for rows in drawn]).astype("f4") - n / len(table)
        return np.abs((excess * signs).cumsum(1) + (excess @ (signs < 0))[:, None]).max(1) / n**0.5

    return batch


def random_perceptrons(table: Array, count: int) -> Array:
    """The loss matrix of evenly random perceptrons with a bias, as a stand-in for a grid."""
    weights = np.random.default_rng(2).standard_normal((table.shape[1], count))
    return np.stack([((row[:-1] @ weights[:-1] + weights[-1] >= 0) != (row[-1] > 0)).astype("f4") for row in table])
