"""The same training run in each library: ReLU, Adam at 0.001, reshuffled every epoch.

Each function does any compiling, and returns a call that trains from scratch and gives the last
epoch's mean of ½Σ(output − target)². With `mixed`, the hidden layers multiply in bfloat16, while
the weights and the optimiser stay in float32.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

ROWS = 16_384


@dataclass(frozen=True)
class Shape:
    sizes: tuple[int, ...]
    batch: int

    def __str__(self) -> str:
        return f"{'-'.join(map(str, self.sizes))}, {self.batch}"

    @property
    def rows(self) -> int:
        return ROWS // self.batch * self.batch  # `lax.scan` needs equal batches

    @property
    def epoch_flops(self) -> int:
        """Of the products alone. The first layer sends no delta back."""
        weights = [a * b for a, b in pairwise(self.sizes)]
        return 2 * self.rows * (3 * sum(weights) - weights[0])

    @property
    def epochs(self) -> int:
        return int(np.clip(1e11 // self.epoch_flops, 2, 10))

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(0)
        x = rng.standard_normal((self.rows, self.sizes[0]), np.float32)
        y = np.sin(x[:, :8] @ rng.normal(0, 0.35, (8, self.sizes[-1])))
        return x, (y + rng.normal(0, 0.3, y.shape)).astype(np.float32)

    def starts(self) -> list[tuple[np.ndarray, np.ndarray]]:
        rng = np.random.default_rng(0)
        return [
            tuple(
                rng.uniform(-1, 1, s).astype(np.float32) * (6 / (a + b)) ** 0.5 for s in ((a, b), b)
            )
            for a, b in pairwise(self.sizes)
        ]


def random_shapes(seed: int) -> list[Shape]:
    rng = np.random.default_rng(seed)

    def draw(low: int, high: int) -> int:
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    return [
        Shape((draw(8, 784), *[draw(16, 512)] * rng.integers(1, 4), 1), draw(32, 512))
        for _ in range(12)
    ]


def _estimator(kind: type, shape: Shape, x: np.ndarray, y: np.ndarray) -> Callable[[], float]:
    model = kind(hidden_layer_sizes=shape.sizes[1:-1], alpha=0, batch_size=shape.batch)
    model.set_params(max_iter=shape.epochs, n_iter_no_change=shape.epochs, random_state=0)
    return lambda: model.fit(x, y.squeeze()).loss_ * y.shape[1]


def with_neurotab(
    shape: Shape, x: np.ndarray, y: np.ndarray, cores: int, mixed: bool = False
) -> Callable[[], float]:
    from neurotab import MLPRegressor

    MLPRegressor(max_iter=1).fit(x[:9], y[:9].squeeze())
    return _estimator(partial(MLPRegressor, n_jobs=cores, mixed_precision=mixed), shape, x, y)


def with_sklearn(shape: Shape, x: np.ndarray, y: np.ndarray, cores: int) -> Callable[[], float]:
    from sklearn.neural_network import MLPRegressor

    return _estimator(MLPRegressor, shape, x, y)


def with_torch(
    shape: Shape, x: np.ndarray, y: np.ndarray, cores: int, mixed: bool = False
) -> Callable[[], float]:
    import torch

    torch.set_num_threads(cores)
    torch.set_flush_denormal(True)
    x, y = torch.from_numpy(x), torch.from_numpy(y)

    def train() -> float:
        layers = []
        for weight, bias in shape.starts():
            layer = torch.nn.Linear(*weight.shape)
            layer.weight.data, layer.bias.data = torch.tensor(weight.T.copy()), torch.tensor(bias)
            layers += [layer, torch.nn.ReLU(inplace=True)]
        network = torch.nn.Sequential(*layers[:-1])
        forward = network
        if mixed:
            hidden = torch.autocast("cpu", torch.bfloat16)(network[:-1])
            forward = lambda x, hidden=hidden, last=network[-1]: last(hidden(x).float())  # noqa: E731
        optimizer = torch.optim.Adam(network.parameters(), 0.001, fused=True)
        for _ in range(shape.epochs):
            summed = 0.0
            for batch in torch.randperm(len(x)).split(shape.batch):
                errors = torch.nn.functional.mse_loss(forward(x[batch]), y[batch], reduction="sum")
                optimizer.zero_grad()
                (errors / (2 * shape.batch)).backward()
                optimizer.step()
                summed += errors.item()
        return summed / (2 * len(x))

    return train


def with_jax(
    shape: Shape, x: np.ndarray, y: np.ndarray, cores: int, mixed: bool = False
) -> Callable[[], float]:
    import jax
    import jax.numpy as jnp

    def dot(a: jax.Array, b: jax.Array) -> jax.Array:
        a, b = a.astype(jnp.bfloat16), b.astype(jnp.bfloat16)
        return jnp.dot(a, b, preferred_element_type=jnp.float32)

    halved = jax.custom_vjp(dot)  # so that the backward products are in bfloat16 too
    halved.defvjp(
        lambda a, b: (dot(a, b), (a, b)), lambda ab, g: (dot(g, ab[1].T), dot(ab[0].T, g))
    )

    def loss(layers: list, x: jax.Array, y: jax.Array) -> jax.Array:
        for weight, bias in layers[:-1]:
            x = jax.nn.relu((halved(x, weight) if mixed else x @ weight) + bias)
        return 0.5 * jnp.sum((x @ layers[-1][0] + layers[-1][1] - y) ** 2) / len(y)

    @partial(jax.jit, donate_argnums=0)
    def epoch(state: tuple, x: jax.Array, y: jax.Array, batches: jax.Array) -> tuple:
        def step(state: tuple, batch: jax.Array) -> tuple:
            layers, means, squares, count = state
            value, slopes = jax.value_and_grad(loss)(layers, x[batch], y[batch])
            means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, slopes)
            squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, squares, slopes)
            rate = 0.001 * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
            move = lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8)  # noqa: E731
            return (jax.tree.map(move, layers, means, squares), means, squares, count + 1), value

        return jax.lax.scan(step, state, batches)

    x, y = jnp.asarray(x), jnp.asarray(y)

    def train(epochs: int = shape.epochs) -> float:
        layers, rng = jax.tree.map(jnp.array, shape.starts()), np.random.default_rng(0)
        state = layers, *(jax.tree.map(jnp.zeros_like, layers) for _ in range(2)), jnp.float32(1)
        for _ in range(epochs):
            batches = rng.permutation(len(x)).astype(np.int32).reshape(-1, shape.batch)
            state, losses = epoch(state, x, y, batches)
        return float(np.asarray(losses).mean())

    train(1)
    return train


TRAINERS = {
    "neurotab": with_neurotab,
    "JAX": with_jax,
    "scikit-learn": with_sklearn,
    "PyTorch": with_torch,
}
MIXED = {
    f"{name}, bfloat16": partial(TRAINERS[name], mixed=True)
    for name in ("neurotab", "JAX", "PyTorch")
}
