"""The network that turns what a learner sees into an offer. Serving one needs no torch."""

from math import exp, log
from typing import Any, Final, final

from librt.vecs import vec

from vecbed_core.market.terms import Arrival
from vecbed_orchestrator.market.policy import MarketView
from vecbed_orchestrator.saved_models import numbers

ACTIONS: Final = 3


def observe(arrival: Arrival, view: MarketView, apps: int) -> vec[float]:
    """The paper's state: the app, the input's size, and last the two utilisations."""
    seen = vec[float]([0.0] * (apps + 3))
    seen[arrival.profile.index] = 1.0
    seen[apps] = log(arrival.input_kb / arrival.profile.input_kb)
    seen[apps + 1] = view.compute_utilisation
    seen[apps + 2] = view.bandwidth_utilisation
    return seen


@final
class Actor:
    """Layers of tanh units, then a linear one. A unit is its weights and then its bias."""

    def __init__(self, network: Any, inputs: int) -> None:
        self.network: Final = network
        self.spreads: Final = vec[float](numbers(network["spreads"], ACTIONS))
        self._weights: Final[list[vec[float]]] = []
        self._outputs: Final[list[vec[float]]] = []
        for layer in network["layers"]:
            flat = [weight for unit in layer for weight in numbers(unit, inputs + 1)]
            inputs = len(layer)
            self._weights.append(vec[float](flat))
            self._outputs.append(vec[float]([0.0] * inputs))
        if inputs != ACTIONS or not self._weights:
            raise ValueError(f"expected {ACTIONS} outputs")

    def act(self, values: vec[float]) -> vec[float]:
        """From -1 for the least offer to 1 for the most. The next call overwrites it."""
        last = len(self._weights) - 1
        for depth, weights in enumerate(self._weights):
            outputs, width = self._outputs[depth], len(values)
            for unit in range(len(outputs)):
                at = unit * (width + 1)
                total = weights[at + width]
                for i in range(width):
                    total += weights[at + i] * values[i]
                if depth < last:
                    total = 1.0 - 2.0 / (1.0 + exp(2.0 * min(total, 20.0)))
                outputs[unit] = total
            values = outputs
        return values
