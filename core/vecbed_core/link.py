"""A link is two things: bandwidth, owned by one node, and distance, paid by whoever sends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from vecbed_core.draws import Draws
from vecbed_core.messages import COMPUTE, Job
from vecbed_core.runtime import Node
from vecbed_core.sharing import Owner, Shared
from vecbed_core.task import LOSS, MOBILITY, NETWORK

if TYPE_CHECKING:
    from vecbed_core.offloading import LinkSettings

KB_PER_MEGABIT: Final = 125.0


def pass_on(sender: Node, job: Job, to: int, step: int, delay_s: float) -> None:
    job.to = to
    job.step = step
    sender.runtime.send(job, sender.now + delay_s)


@final
class Medium:
    """A kind of link, with what all links of that kind have in common."""

    def __init__(self, name: str, settings: LinkSettings, seed: int) -> None:
        self.name: Final = name
        self.settings: Final = settings
        self.rate_kb_s: Final[float] = settings.bandwidth_mbps * KB_PER_MEGABIT
        self.buffer_kb: Final[float] = self.rate_kb_s * settings.buffer_s
        self.mean_propagation_s: Final[float] = settings.propagation_s + settings.jitter_s / 2
        self._propagation_s: Final[float] = settings.propagation_s
        self._jitter_s: Final[float] = settings.jitter_s
        self._loss: Final[float] = settings.loss
        self._jitter_draws: Final = Draws(seed, f"jitter/{name}")
        self._loss_draws: Final = Draws(seed, f"loss/{name}")

    def carry(self, sender: Node, job: Job, to: int, step: int) -> None:
        """Send `job` across the distance, to take `step` at the node `to`."""
        delay_s = self._propagation_s
        if self._jitter_s > 0.0:
            delay_s += self._jitter_s * self._jitter_draws.uniform(job.task_id, step)
        job.propagation_s += delay_s
        pass_on(sender, job, to, step, delay_s)

    def loses(self, job: Job) -> bool:
        return self._loss > 0.0 and self._loss_draws.uniform(job.task_id, job.step) < self._loss


class Link(Shared):
    """One direction of a link. Its `load` is 1 while anything is being sent."""

    def __init__(self, owner: Owner, medium: Medium, typical_kb: float) -> None:
        super().__init__(owner, medium.rate_kb_s, 1, MOBILITY)
        self.medium: Final = medium
        self._typical_s: Final = typical_kb / medium.rate_kb_s

    def transfer(self, job: Job, step: int, cutoff_s: float) -> None:
        """Send the job's input or output. `cutoff_s` is when the vehicle leaves the cell."""
        job.step = step
        size_kb = job.input_kb if step < COMPUTE else job.output_kb
        self.catch_up()
        if self.backlog + size_kb > self.medium.buffer_kb * (1.0 + 1e-12):
            self.owner.failed(job, NETWORK)
        elif self.medium.loses(job):
            self.owner.failed(job, LOSS)
        else:
            self.load = 1.0
            self.enter(job, size_kb, cutoff_s)

    def release(self, job: Job) -> None:
        if self.jobs.size == 0:
            self.load = 0.0

    def delay_s(self) -> float:
        """How long a typical transfer would take, if as many stayed beside it as there are now."""
        return self.medium.mean_propagation_s + self._typical_s * float(self.jobs.size + 1)
