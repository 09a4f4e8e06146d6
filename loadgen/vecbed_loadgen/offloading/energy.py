"""The energy that a task costs its vehicle.

The radio draws a constant power while the task's input or output is on the air, however many
others share the link. A core draws a constant power while it runs the task. Waiting is free.
"""

from typing import Final, final

from mypy_extensions import i64

from vecbed_core.offloading.config import OffloadingScenario
from vecbed_core.offloading.task import CLOUD_CELLULAR, LOCAL
from vecbed_core.physical.job import Job


@final
class Energy:
    def __init__(self, scenario: OffloadingScenario) -> None:
        energy = scenario.energy
        self._wlan_send_w: Final[float] = energy.wlan_send_w
        self._wlan_receive_w: Final[float] = energy.wlan_receive_w
        self._cellular_send_w: Final[float] = energy.cellular_send_w
        self._cellular_receive_w: Final[float] = energy.cellular_receive_w
        self._j_per_mi: Final[float] = energy.compute_w / scenario.onboard.speed_mips

    def spent_j(self, route: i64, job: Job) -> float:
        if route == LOCAL:
            return self._j_per_mi * (job.length_mi - job.left)
        if route == CLOUD_CELLULAR:
            return self._cellular_send_w * job.upload_s + self._cellular_receive_w * job.download_s
        return self._wlan_send_w * job.upload_s + self._wlan_receive_w * job.download_s
