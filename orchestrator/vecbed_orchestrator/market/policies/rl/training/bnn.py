"""A Bayesian network with a latent input, trained by black-box alpha-divergence.

After Depeweg, Hernández-Lobato, Doshi-Velez and Udluft, on whom the pricing paper builds. The
output is f(x, z; W). The weights W carry what is not yet known, and the latent z, one for each
sample, what is random. Each has a normal prior p and a factorised normal posterior q. The energy is

    -1/alpha * sum over n of log E_q[(p(y_n | x_n, z_n, W) (p/q)(z_n) (p/q)(W)^(1/N))^alpha]
"""

from collections.abc import Callable, Generator
from itertools import pairwise
from math import log
from types import EllipsisType

import numpy as np
import torch
from torch import Tensor, nn

from vecbed_core.arrays import Array

_ALPHA = 0.5
_GAIN = 10.0
_NOISE = 0.1
_FIRST_SPREAD = 0.3  # of a latent's posterior
_HIDDEN = 50, 50
_BATCHES = 10  # in an epoch
_LARGEST_BATCH = 1000

# From outputs (draw, sample, output) and targets (sample, column) to logs (draw, sample).
type Likelihood = Callable[[Tensor, Tensor], Tensor]


class _Normal(nn.Module):
    """A factorised normal posterior under a standard normal prior."""

    def __init__(self, mean: Tensor, spread: float) -> None:
        super().__init__()
        self.mean = nn.Parameter(mean)
        self.log_spread = nn.Parameter(torch.full_like(mean, log(spread)))

    def draw(self, draws: int, rows: Tensor | EllipsisType = ...) -> tuple[Tensor, Tensor]:
        """Values, and log(p/q) of each."""
        mean, log_spread = self.mean[rows], self.log_spread[rows]
        noise = torch.randn(draws, *mean.shape)
        values = mean + log_spread.exp() * noise
        return values, 0.5 * (noise**2 - values**2) + log_spread


class Bnn(nn.Module):
    """Inputs are standardised to those of `inputs`, on which `fit` trains it."""

    def __init__(self, inputs: Array, outputs: int) -> None:
        super().__init__()
        self._centre, self._scale = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
        # A column that marks an app is kept small, so that apps are alike until shown not to be.
        self._scale[((inputs == 0) | (inputs == 1)).all(axis=0)] = 5
        self._inputs = self._standardised(inputs)
        widths = inputs.shape[1] + 1, *_HIDDEN, outputs
        self.layers = nn.ModuleList(
            _Normal(torch.randn(fan_in + 1, fan_out), 0.05) for fan_in, fan_out in pairwise(widths)
        )
        # Each input's and unit's prior spread, tuned by the same energy. With one fixed spread,
        # the many units that the data do not need would drown the rest in noise.
        self.log_scales = nn.ParameterList(
            torch.full((fan_in + 1, 1), log(2 / fan_in) / 2) for fan_in in widths[:-1]
        )
        self.latents = _Normal(torch.zeros(len(inputs), 1), 1.0)

    def fit(
        self, targets: Array, likelihood: Likelihood, rate: float, epochs: int, draws: int
    ) -> Generator[float]:
        """Yields how much is done."""
        wanted, count = torch.as_tensor(targets, dtype=torch.float32), len(targets)
        optimiser = torch.optim.Adam(self.parameters(), rate, fused=True)
        cooling = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
        batch = min(_LARGEST_BATCH, -(-count // _BATCHES))
        for epoch in range(epochs):
            for rows in torch.split(torch.randperm(count), batch):
                latents, latent_ratio = self.latents.draw(draws, rows)
                outputs, weight_ratio = self._forward(self._inputs[rows], latents)
                terms = likelihood(outputs, wanted[rows]) + latent_ratio[..., 0]
                terms = terms + weight_ratio[:, None] / count
                energy = -torch.logsumexp(_ALPHA * terms, dim=0).mean() / _ALPHA
                optimiser.zero_grad()
                torch.autograd.backward(energy)
                optimiser.step()
            cooling.step()
            yield (epoch + 1) / epochs

    @torch.no_grad()
    def sample(self, inputs: Array, draws: int) -> Array:
        """Outputs (draw, row, output), with weights from their posterior and z from its prior."""
        latents = torch.randn(draws, len(inputs), 1)
        return self._forward(self._standardised(inputs), latents)[0].numpy()

    def _standardised(self, inputs: Array) -> Tensor:
        return torch.as_tensor((inputs - self._centre) / self._scale, dtype=torch.float32)

    def _forward(self, inputs: Tensor, latents: Tensor) -> tuple[Tensor, Tensor]:
        draws = len(latents)
        values, ratio = torch.cat([inputs.expand(draws, -1, -1), latents], 2), torch.zeros(draws)
        for depth, layer in enumerate(self.layers):
            assert isinstance(layer, _Normal)
            weights, ratios = layer.draw(draws)
            weights = weights * self.log_scales[depth].exp()
            values = torch.baddbmm(
                weights[:, -1:], values.relu() if depth else values, weights[:, :-1]
            )
            ratio = ratio + ratios.sum(dim=(1, 2))
        return values, ratio


class Regression:
    """A network for real targets, which it standardises before adding the paper's noise."""

    def __init__(self, inputs: Array, targets: Array, censored: Array | None = None) -> None:
        """A target that is `censored` is known only to be at least its value."""
        self._censored = np.zeros(len(targets), bool) if censored is None else censored
        known = targets[~self._censored] if not self._censored.all() else targets
        self._centre, self._scale = known.mean(axis=0), known.std(axis=0) + 1e-6
        self._targets = (targets - self._centre) / self._scale
        self.network = Bnn(inputs, targets.shape[1])
        self._start_latents(inputs)

    @torch.no_grad()
    def _start_latents(self, inputs: Array) -> None:
        """Each starts at the normal score of its sample's error under a linear fit.

        From the prior, the latents say nothing, so the weights' own noise takes up the targets'.
        That noise is the same for a whole batch and nearly normal: it misses a long tail, and the
        mean is dragged towards it.
        """
        design = np.column_stack([inputs, np.ones(len(inputs))])
        errors = (self._targets - design @ np.linalg.lstsq(design, self._targets)[0]).sum(axis=1)
        order = errors.argsort()
        # Kaplan and Meier's share of errors that are greater. A censored one is among those.
        ends = ~self._censored[order] / np.arange(len(order) + 1, 1, -1)
        beyond = np.cumprod(1 - ends) / (1 + self._censored[order])
        self.network.latents.mean[order, 0] = -torch.special.ndtri(
            torch.as_tensor(beyond).clip(max=0.999)
        ).float()
        self.network.latents.log_spread[~torch.as_tensor(self._censored)] = log(_FIRST_SPREAD)

    def fit(self, epochs: int, draws: int) -> Generator[float]:
        def likelihood(outputs: Tensor, targets: Tensor) -> Tensor:
            errors = (outputs - targets[:, :-1]) / _NOISE
            at_least = torch.special.log_ndtr(errors)
            return torch.where(targets[:, -1:] > 0, at_least, -0.5 * errors**2).sum(dim=2)

        targets = np.column_stack([self._targets, self._censored])
        return self.network.fit(targets, likelihood, 0.03, epochs, draws)

    def sample(self, inputs: Array) -> Array:
        outputs = self.network.sample(inputs, 1)[0]
        noisy: Array = outputs + _NOISE * torch.randn(outputs.shape).numpy()
        result: Array = self._centre + self._scale * noisy
        return result


class Classifier:
    """A network for a yes or no. The paper's output, (tanh(5x) + 1) / 2, is a steep logistic."""

    def __init__(self, inputs: Array, labels: Array) -> None:
        self._labels = labels
        self.network = Bnn(inputs, 1)

    def fit(self, epochs: int, draws: int) -> Generator[float]:
        def likelihood(outputs: Tensor, signs: Tensor) -> Tensor:
            return nn.functional.logsigmoid(_GAIN * signs * outputs)[..., 0]

        return self.network.fit(2.0 * self._labels[:, None] - 1, likelihood, 0.005, epochs, draws)

    def chances(self, inputs: Array, draws: int) -> Array:
        """Of a yes, by draw and row. Their mean is the prediction."""
        chances: Array = (np.tanh(_GAIN / 2 * self.network.sample(inputs, draws)[..., 0]) + 1) / 2
        return chances
