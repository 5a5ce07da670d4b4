"""A network's parameters, their checks, and what each "auto" becomes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Self

from neurotab.checks import require_choice, require_number
from neurotab.errors import NeurotabError
from neurotab.model.objective import Objective, Quantile, named_objective
from neurotab.network.activations import Activation
from neurotab.training.descent import Descent
from neurotab.training.initialisers import INITIALISERS
from neurotab.training.scaling import SCALINGS


@dataclass(repr=False, eq=False)
class NetParameters:
    """docs/learners.md describes each."""

    hidden: Sequence[int] | int = (64, 64)
    _: KW_ONLY
    activation: str = "silu"
    output_activation: str = "auto"
    bias: bool = True
    skip: bool = False
    dropout: float = 0.0
    init: str = "auto"
    loss: str = "auto"
    quantile: float = 0.5

    scaling: str = "auto"
    input_scale: bool = False
    waves: int = 0
    wave_scale: float = 0.3
    ramps: int = 0
    one_hot_limit: int = 12
    embedding: int = 8
    unknown_rate: float = 0.02
    target_encoding: bool = False
    crosses: bool = False
    screen: bool = False

    optimizer: str = "auto"
    learning_rate: float | Callable[[int], float] = 0.01
    schedule: str = "auto"
    muon_ratio: float = 3.0
    momentum: float | str = "auto"
    nesterov: bool = False
    betas: tuple[float, float] = (0.9, 0.95)
    epsilon: float = 1e-8
    weight_decay: float | str = "auto"
    l2: float = 0.0
    reduction: str = "mean"
    loss_factor: float = 1.0
    batch_size: int | str | None = "auto"
    shuffle: bool = True
    epochs: float | str = "auto"
    min_steps: int | str = "auto"
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.2
    stop_on: str = "loss"
    patience: int | None = None
    cool_after: int | None = None
    tol: float | str = "auto"
    restarts: int = 1
    dtype: str = "auto"
    mixed_precision: bool = False

    def settled(self) -> Self:
        """A checked copy, with each "auto" that does not depend on the data filled in."""
        hidden = tuple(self.hidden) if isinstance(self.hidden, Iterable) else (self.hidden,)
        net = replace(self, hidden=hidden)

        def fill(**choices: object) -> None:
            for name, choice in choices.items():
                if getattr(net, name) == "auto":
                    setattr(net, name, choice)

        fill(optimizer="adam" if hidden else "lbfgs", scaling="robust" if hidden else "standard")
        adaptive, lbfgs = net.optimizer in ("adam", "muon"), net.optimizer == "lbfgs"
        fill(
            schedule="trapezoid" if adaptive and not callable(net.learning_rate) else "constant",
            momentum=0.9 if net.optimizer == "muon" else 0.0,
            weight_decay=0.1 if adaptive and hidden else 0.0,
            min_steps=600 if net.epochs == "auto" else 0,
            epochs=(300 if hidden else 2000) if lbfgs else 32 if adaptive else 100,
            early_stopping=bool(hidden),
            tol=1e-9 if lbfgs else 0.0,
            dtype="float64" if lbfgs else "float32",
        )
        net._check()
        return net

    def _check(self) -> None:
        for width in self.layers:
            require_number("each size in hidden", width, 1, whole=True)
        require_choice("activation", self.activation, Activation.__members__)
        require_choice(
            "output_activation", self.output_activation, ["auto", *Activation.__members__]
        )
        require_choice("init", self.init, ["auto", *INITIALISERS])
        if self.loss != "auto":
            self.objective()
        require_choice("scaling", self.scaling, SCALINGS)
        require_choice("dtype", self.dtype, ("float32", "float64"))
        for name in (
            "bias",
            "skip",
            "input_scale",
            "target_encoding",
            "crosses",
            "screen",
            "early_stopping",
            "shuffle",
            "mixed_precision",
        ):
            require_choice(name, getattr(self, name), (True, False))
        for name in ("dropout", "unknown_rate"):
            require_number(name, getattr(self, name), 0, 1)
        for name in ("quantile", "validation_fraction"):
            require_number(name, getattr(self, name), 0.001, 1)
        for name in ("waves", "ramps", "one_hot_limit", "embedding"):
            require_number(name, getattr(self, name), whole=True)
        require_number("wave_scale", self.wave_scale)
        require_number("restarts", self.restarts, 1, whole=True)
        if self.dropout and self.optimizer == "lbfgs":
            raise NeurotabError(
                "L-BFGS needs an exact gradient, so it cannot be used with dropout."
            )
        self.descent(1)

    def objective(self, kind: str = "regression", width: int = 1) -> Objective:
        """Of a net that names its loss."""
        if self.loss == Quantile.name:
            return Quantile(kind, width, self.quantile)
        return named_objective(self.loss, kind, width)

    @property
    def layers(self) -> tuple[int, ...]:
        """Of a settled net."""
        return self.hidden  # type: ignore[return-value]

    def descent(self, rows: int) -> Descent:
        """Of a settled net, for a fit on this many rows."""
        settings = {field.name: getattr(self, field.name) for field in fields(Descent)}
        if self.batch_size == "auto":
            settings["batch_size"] = 32 if rows < 256 else 128 if rows < 50_000 else 512
        elif self.batch_size == "full":
            settings["batch_size"] = None
        return Descent(**settings)
