"""`vecbed import edgecloudsim`."""

from pathlib import Path

import pytest

import vecbed
from support import REPOSITORY, cli, columns
from vecbed import InputError
from vecbed.inputs import scenario_file

SAMPLE = REPOSITORY.parent / "shared" / "samples" / "edgecloudsim"
CONFIG = {
    "simulation_time": 2,
    "warm_up_period": 0.5,
    "simulation_scenarios": "ITS_SCENARIO",
    "min_number_of_mobile_devices": 10,
    "max_number_of_mobile_devices": 35,
    "mobile_device_counter_size": 10,
    "orchestrator_policies": "MAB, AI_TRAINER",
    **{f"{link}_bandwidth": 30 + i for i, link in enumerate(["wlan", "man", "wan", "gsm"])},
    "wan_propagation_delay": 0.1,
    "gsm_propogation_delay": 0.2,
    "colour": "red",
    "number_of_host_on_cloud_datacenter": 2,
    "number_of_vm_on_cloud_host": 3,
    "core_for_cloud_vm": 4,
    "mips_for_cloud_vm": 50_000,
}
APP = {"usage_percentage": 100, "poisson_interarrival": 2, "active_period": 20, "idle_period": 5}
APP |= {"data_upload": 11, "data_download": 12, "task_length": 1000, "prob_cloud_selection": 9}
APP |= {"vm_utilization_on_edge": 5, "vm_utilization_on_cloud": 1, "required_core": 1}
APP |= {"max_delay_requirement": 0.7, "delay_sensitivity": 0.3}


def tags(**values):
    return "".join(f"<{key}>{value}</{key}>" for key, value in values.items())


def write(config=CONFIG, app=APP, before=""):
    def centre(index, vms, mips):
        place = tags(x_pos=100 + 200 * index, wlan_id=index, attractiveness=2 * index)
        host = tags(mips=1, VMs=vms * tags(VM=tags(core=2, mips=mips)))
        return tags(datacenter=tags(location=place, hosts=tags(host=host)))

    Path("default_config.properties").write_text(
        "".join(f"  {k} = {v}\r\n" for k, v in config.items())
    )
    apps = f'<application name="MAPS">{tags(**app)}</application>'
    Path("applications.xml").write_text(before + tags(applications=apps))
    Path("edge_devices.xml").write_text(tags(edge_devices=centre(0, 3, 5000) + centre(1, 1, 2000)))


@pytest.mark.slow
def test_edited_settings_arrive_and_the_rest_are_listed():
    write()
    done = cli("import", "edgecloudsim", ".", "--out", "s.yaml")
    for part in ["colour", "gsm_propogation_delay (misspelt", "prob_cloud_selection", "host mips"]:
        assert part in done.stdout
        assert part in Path("s.yaml").read_text()
    assert "--policy mab,fixed --vehicles 10,20,30" in done.stdout
    found = scenario_file.load("s.yaml")
    assert (found.duration_s, found.warmup_s, found.vehicles, found.cloud.vms) == (120, 30, 30, 6)
    assert (found.links.wan.propagation_s, found.links.cellular.propagation_s) == (0.1, 0)
    assert (found.links.cellular.bandwidth_mbps, found.apps["MAPS"].idle_s) == (33, 5)
    assert (found.road.segment_m, found.road.speeds_kmh) == (200, [20, 60])
    rows = columns(vecbed.run("s.yaml", policy="random", quiet=True).folder)
    assert (rows["server_rsu"] == 0).sum() == pytest.approx(
        3 * (rows["server_rsu"] == 1).sum(), abs=4
    )
    assert rows["compute_s"][rows["server_rsu"] == 1].min() >= 900 / 2000 - 1e-9
    assert cli("import", "edgecloudsim", ".", "--out", "s.yaml").returncode == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"config": CONFIG | {"simulation_scenarios": "TWO_TIER"}},
            "names TWO_TIER, so it is from",
        ),
        ({"config": CONFIG | {"wan_bandwidth": "fast"}}, "wan_bandwidth is 'fast'"),
        ({"config": {"simulation_time": 1}}, "has no simulation_scenarios"),
        ({"app": APP | {"usage_percentage": 90}}, "add up to 90%"),
        ({"app": APP | {"required_core": 2}}, "required_core must be 1"),
        ({"app": APP | {"data_upload": "<"}}, "applications.xml, line 1: not valid XML"),
        ({"before": '<!DOCTYPE a [<!ENTITY e "x">]>'}, "DOCTYPE"),
    ],
)
def test_what_cannot_be_imported_is_refused_by_name(changes, message):
    write(**changes)
    with pytest.raises(InputError, match=message):
        vecbed.import_edgecloudsim(".", "s.yaml")
    assert not Path("s.yaml").exists()


@pytest.mark.slow
@pytest.mark.skipif(not SAMPLE.exists(), reason="needs EdgeCloudSim's own settings")
@pytest.mark.parametrize("policy", ["mab", "fixed", "sgd-app"])
def test_the_shipped_sample_gives_the_presets_very_rows(virtual, policy):
    imported = vecbed.import_edgecloudsim(SAMPLE, "s.yaml").path
    ours, preset = (
        virtual(each, policy=policy, vehicles=1700, duration=60)
        for each in (imported, "edgecloudsim")
    )
    assert ours.tasks() == preset.tasks()


def test_a_properties_file_is_read_as_java_reads_it():
    write({key: value for key, value in CONFIG.items() if "polic" not in key and key != "colour"})
    with open("default_config.properties", "a") as file:
        file.write(
            "# a comment does not go on \\\norchestrator_policies : MAB,\\\r\n    RAN\\\n  DOM\n"
            "folder = C:\\\\\n! another\nsimulation_time \\u0033\n[odd]\n"
        )
    found = vecbed.import_edgecloudsim(".", "s.yaml")
    assert "mab,random" in found.sweep
    assert scenario_file.load("s.yaml").duration_s == 180
    assert "default_config.properties: folder" in found.unused
