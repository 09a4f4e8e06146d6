"""Inputs for the benchmarks, made up to any size."""

import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import yaml

from random_scenarios import draw

_BLOCKS, _BLOCK_M = 20, 250
_OTHER_ATTRIBUTES = (
    'angle="90.00" type="DEFAULT_VEHTYPE" speed="13.10" pos="105.10" lane="A0B0_0" slope="0.00"'
)


def scenarios(seed: int) -> None:
    """`road.yaml` and `market.yaml`, each with some 300 tasks a second."""
    road, rng = draw(2 * seed), random.Random(seed)
    rate = sum(float(a["share"][:-1]) / 100 / float(a["gap"][:-2]) for a in road["apps"].values())
    timing = {"clock": "virtual", "duration": "60 s", "warmup": "1 s", "seed": seed}
    market = {
        "preset": "highway-market",
        "vehicles": rng.randint(300, 400),
        "road": {"rsus": rng.randint(5, 15)},
        "devices": {"energy_price": f"lognormal {rng.uniform(0.003, 0.02):.4f} $/J sigma 0.4"},
    }
    Path("road.yaml").write_text(yaml.safe_dump(road | timing | {"vehicles": round(300 / rate)}))
    Path("market.yaml").write_text(yaml.safe_dump(market | timing))


def trace(path: Path, vehicles: int, seconds: int) -> None:
    """Vehicles that drive up and down the streets of a grid, in the form that `path` ends in."""
    rng, side_m = np.random.default_rng(seconds), _BLOCKS * _BLOCK_M
    street = rng.integers(_BLOCKS + 1, size=vehicles) * _BLOCK_M
    start, speed = rng.random((2, vehicles))
    times_s, names = np.mgrid[:seconds, :vehicles]
    along = abs((2 * side_m * start + (5 + 10 * speed) * times_s) % (2 * side_m) - side_m).round(2)
    x, y = np.where(names % 2, along, street), np.where(names % 2, street, along)
    if path.suffix != ".xml":
        columns = {"timestep_time": times_s, "vehicle_id": names, "vehicle_x": x, "vehicle_y": y}
        table = pa.table({name: column.ravel() for name, column in columns.items()})
        (pyarrow.csv.write_csv if path.suffix == ".csv" else pq.write_table)(table, path)
        return
    with path.open("w") as file:
        file.write("<fcd-export>\n")
        for time_s in range(seconds):
            file.write(f'    <timestep time="{time_s}.00">\n')
            file.writelines(
                f'        <vehicle id="{n}" x="{east:.2f}" y="{north:.2f}" {_OTHER_ATTRIBUTES}/>\n'
                for n, (east, north) in enumerate(zip(x[time_s], y[time_s], strict=True))
            )
            file.write("    </timestep>\n")
        file.write("</fcd-export>\n")


def scores(path: Path, learners: int) -> None:
    """A table for `streams rank`."""
    table = np.column_stack([range(learners), np.random.default_rng(1).random((learners, 6))])
    header = "algorithm,accuracy,precision,recall,f_score,kappa,model_size_kb"
    np.savetxt(path, table, "%g", ",", header=header, comments="")


def edgecloudsim(rsus: int) -> None:
    """Its three settings files, in the working folder."""

    def tags(**values: object) -> str:
        return "".join(f"<{key}>{value}</{key}>" for key, value in values.items())

    ones = "warm_up_period min_number_of_mobile_devices max_number_of_mobile_devices "
    ones += "mobile_device_counter_size wlan_bandwidth man_bandwidth wan_bandwidth gsm_bandwidth "
    ones += "number_of_host_on_cloud_datacenter number_of_vm_on_cloud_host core_for_cloud_vm "
    ones += "mips_for_cloud_vm "
    config = ones.replace(" ", "=1\n") + "simulation_time=2\norchestrator_policies=MAB\n"
    Path("default_config.properties").write_text(f"{config}simulation_scenarios=ITS_SCENARIO\n")
    ones = "poisson_interarrival active_period idle_period data_upload data_download task_length "
    ones += "vm_utilization_on_edge vm_utilization_on_cloud max_delay_requirement delay_sensitivity"
    app = tags(usage_percentage=100, **dict.fromkeys(ones.split(), 1))
    Path("applications.xml").write_text(tags(all=f'<application name="a">{app}</application>'))
    hosts = tags(host=tags(VMs=tags(VM=tags(core=2, mips=1000))))
    places = (tags(x_pos=100 + 200 * n, wlan_id=n, attractiveness=n % 3) for n in range(rsus))
    centres = "".join(tags(datacenter=tags(location=place, hosts=hosts)) for place in places)
    Path("edge_devices.xml").write_text(tags(edge_devices=centres))
