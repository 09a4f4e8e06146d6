"""A server's virtual machines: they admit by utilisation and share their cores."""

from math import inf
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from vecbed_core.config.hardware import ServerSettings
from vecbed_core.physical.compute.processor import Executors, Processor
from vecbed_core.physical.job import Job
from vecbed_core.physical.processor_sharing import ResourceOwner

# Shares are counted in whole billionths, so that a VM filled to exactly 100% is never refused
# over a rounding error.
_FULL: Final = 1_000_000_000


@final
class Vm(Processor):
    """Its `load` is the sum of the shares of the tasks that it is running."""

    def __init__(
        self, owner: ResourceOwner, settings: ServerSettings, shares: vec[i64], executors: Executors
    ) -> None:
        super().__init__(owner, settings.speed_mips, settings.cores, executors)
        self.used: i64 = 0
        self._shares: Final = shares

    def admit(self, job: Job) -> bool:
        used = self.used + self._shares[job.app]
        if used > _FULL:
            return False
        self.catch_up()
        self.used = used
        self.load = float(used) / _FULL
        self.run(job, inf)
        return True

    def release(self, job: Job) -> None:
        self.used -= self._shares[job.app]
        self.load = float(self.used) / _FULL


@final
class VmPool:
    def __init__(
        self,
        owner: ResourceOwner,
        place: i64,
        settings: ServerSettings,
        app_shares: list[float],
        executors: Executors,
    ) -> None:
        self.place: Final = place
        shares = vec[i64]([round(share * _FULL) for share in app_shares])
        self.vms: Final = vec[Vm](
            [Vm(owner, settings, shares, executors) for _ in range(settings.vms)]
        )

    def admit(self, job: Job, stride: i64) -> bool:
        """Run `job` on the VM that it names, or else on the least loaded, if that has room."""
        job.place = self.place
        if job.vm >= 0:
            return self.vms[job.vm % stride].admit(job)
        best = self.vms[0]
        for vm in self.vms:
            if vm.used < best.used:
                best = vm
        return best.admit(job)

    def down(self) -> bool:
        return self.vms[0].down

    def utilisation(self) -> float:
        """A server that is down reads as full."""
        if self.down():
            return 1.0
        used: i64 = 0
        for vm in self.vms:
            used += vm.used
        return float(used) / (_FULL * float(len(self.vms)))
