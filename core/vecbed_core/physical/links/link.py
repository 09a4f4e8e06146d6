"""A link is two things: bandwidth, owned by one node, and distance, paid by whoever sends."""

from importlib import import_module
from typing import Final, NamedTuple, final

from mypy_extensions import i64

from vecbed_core.config.hardware import LinkSettings
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.draws import Draws
from vecbed_core.physical.faults import HEALTHY, Condition, Faults
from vecbed_core.physical.job import COMPUTE, WLAN_UP, Job
from vecbed_core.physical.outcomes import LOSS, MOBILITY, NETWORK, OUTAGE, PLACE_NAMES
from vecbed_core.physical.processor_sharing import ProcessorSharing, ResourceOwner

KB_PER_MEGABIT: Final = 125.0
# A sender feeds a large transfer to a link as it drains, so none takes more than this part of the
# buffer. Otherwise one that is larger than the buffer could not cross even an idle link.
_MOST_OF_BUFFER: Final = 0.25


class Traffic(NamedTuple):
    """What links may know of the workload. Each pair is of the input and of the output."""

    tasks_per_s: float  # of one vehicle
    mean_kb: tuple[float, float]  # over tasks; links quote their delays for it
    vehicle_mean_kb: tuple[float, float]  # over vehicles
    start_s: float
    timeout_s: float


def pass_on(sender: ResourceOwner, job: Job, to: i64, step: i64, delay_s: float) -> None:
    sender.report_if_slow(job, sender.now + delay_s)
    job.to = to
    job.step = step
    sender.runtime.send(job, sender.now + delay_s)


@final
class Medium:
    """A kind of link, with what all links of that kind have in common."""

    def __init__(
        self,
        name: str,
        settings: LinkSettings,
        scenario: Scenario,
        traffic: Traffic,
        faults: Faults,
    ) -> None:
        key = settings.model_key
        self.name: Final = name
        self.place: Final[i64] = PLACE_NAMES.index(name)
        self.scenario: Final = scenario
        self.settings: Final = settings
        self.model: Final[type[Link]] = (
            Link if key is None else import_module(f"vecbed_core.physical.links.{key}").MODEL
        )
        self.traffic: Final = traffic
        self.buffer_s: Final[float] = settings.buffer_s
        self.mean_propagation_s: Final[float] = settings.propagation_s + settings.jitter_s / 2
        self.down_reads_s: Final[float] = traffic.timeout_s
        self._propagation_s: Final[float] = settings.propagation_s
        self._jitter_s: Final[float] = settings.jitter_s
        self._loss: Final[float] = settings.loss
        self._jitter_draws: Final = Draws(scenario.seed, f"jitter/{name}")
        self._loss_draws: Final = Draws(scenario.seed, f"loss/{name}")
        self._faults: Final = faults

    def carry(self, sender: ResourceOwner, job: Job, to: i64, step: i64) -> None:
        """Send `job` across the distance, to take `step` at the node `to`."""
        delay_s = self._propagation_s
        if self._jitter_s > 0.0:
            delay_s += self._jitter_s * self._jitter_draws.uniform(job.task_id, step)
        if self._faults.adds_delay:
            segment = sender.layout.segment_of(to if step == WLAN_UP else sender.address)
            delay_s += self._faults.schedule(self.name, segment).at(sender.now).delay_s
        job.propagation_s += delay_s
        job.place = self.place
        pass_on(sender, job, to, step, delay_s)

    def loses(self, job: Job, condition: Condition) -> bool:
        loss = self._loss + (1.0 - self._loss) * (1.0 - condition.kept)
        return loss > 0.0 and self._loss_draws.uniform(job.task_id, job.step) < loss


class Link(ProcessorSharing):
    """One direction of a link, shared equally. Its `load` is 1 while anything is being sent."""

    def __init__(
        self, owner: ResourceOwner, medium: Medium, up: bool, copies: i64, mbps: float
    ) -> None:
        """The region has `copies` such links."""
        super().__init__(owner, mbps * KB_PER_MEGABIT, 1, MOBILITY)
        self._rated: Final = self.rate
        self.medium: Final = medium
        self.condition = HEALTHY
        self._large: list[Job] | None = None  # those that came with more than their most
        self._typical_kb: Final = medium.traffic.mean_kb[not up]

    def transfer(self, job: Job, step: i64, cutoff_s: float) -> None:
        """Send the job's input or output. `cutoff_s` is when the vehicle leaves the cell."""
        job.step, job.place = step, self.medium.place
        size_kb = job.input_kb if step < COMPUTE else job.output_kb
        buffer_kb = self.rate * self.medium.buffer_s
        most_kb = _MOST_OF_BUFFER * buffer_kb
        self.catch_up()
        if self.down:
            self.owner.failed(job, OUTAGE)
        elif self._buffered_kb(most_kb) + min(size_kb, most_kb) > buffer_kb * (1.0 + 1e-12):
            self.owner.failed(job, NETWORK)
        elif self.medium.loses(job, self.condition):
            self.owner.failed(job, LOSS)
        else:
            self.load = 1.0
            if size_kb > most_kb:
                self._large = [*(self._large or []), job]
            self.enter(job, size_kb, cutoff_s)

    @final
    def _buffered_kb(self, most_kb: float) -> float:
        buffered_kb = self.backlog
        if self._large is not None:
            for job in self._large:
                buffered_kb -= max(0.0, self.left(job) - most_kb)
        return buffered_kb

    def release(self, job: Job) -> None:
        if self._large is not None:
            self._large = [each for each in self._large if each is not job] or None
        if self.jobs.size == 0:
            self.load = 0.0

    def apply_fault(self, condition: Condition) -> None:
        self.adjust(condition)
        super().apply_fault(condition)

    @final
    def adjust(self, condition: Condition) -> None:
        self.catch_up()
        self.condition = condition
        self.rate = self._rated * (1.0 if condition.down else condition.capacity)

    @final
    def delay_s(self) -> float:
        """What the load report says of this link."""
        return self.medium.down_reads_s if self.down else self.quote_s() + self.condition.delay_s

    def quote_s(self) -> float:
        """How long a typical transfer would take, if as many stayed beside it as there are now."""
        typical_s = self._typical_kb / self.rate
        return self.medium.mean_propagation_s + typical_s * float(self.jobs.size + 1)
