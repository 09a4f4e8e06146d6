"""When each vehicle of a trace is on the road, from the gaps between its samples.

SUMO samples every vehicle that is on the road, so one that misses a sample has left. A receiver's
fixes come late or not at all while its vehicle drives on, so there only a long silence counts.
"""

import numpy as np

from vecbed_core.arrays import Array

_SHORTEST_SILENCE_S = 60.0
_USUAL_GAPS_IN_A_SILENCE = 10
_LONGEST_PAUSE_S = 600.0  # between the bursts of a receiver that reports in bursts


def of(
    vehicle: Array, time_s: Array, from_sumo: bool, max_gap_s: float | None
) -> tuple[Array, Array]:
    """For each sample, whether its vehicle was on the road since the one before; and for each
    vehicle its usual gap, for which it stays after a visit's last sample."""
    gaps_s, same = np.diff(time_s, prepend=0), np.diff(vehicle, prepend=-1) == 0
    common_s = float(np.median(gaps_s[same][:1_000_000])) if same.any() else 1.0
    usual_s, long_s = np.full((2, vehicle[-1] + 1), common_s)
    firsts = np.append(np.flatnonzero(~same), len(vehicle))
    for each in np.unique(vehicle[same & (np.abs(gaps_s - common_s) > 1e-6)]):
        own_s = np.sort(gaps_s[firsts[each] + 1 : firsts[each + 1]])
        usual_s[each], long_s[each] = (
            own_s[(len(own_s) - 1) // 2],
            own_s[(len(own_s) - 1) * 9 // 10],
        )
    if max_gap_s is not None:
        return same & (gaps_s <= max_gap_s + 1e-6), np.minimum(usual_s, max_gap_s)
    if from_sumo:
        limit_s = 1.5 * usual_s
    else:
        pause_s = (3 * long_s).clip(_SHORTEST_SILENCE_S, _LONGEST_PAUSE_S)
        limit_s = np.maximum(pause_s, _USUAL_GAPS_IN_A_SILENCE * usual_s)
    return same & (gaps_s <= limit_s[vehicle]), usual_s
