"""Tracks as receivers and loggers write them, and SUMO's less usual tables."""

import random
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from vecbed import InputError
from vecbed.inputs import scenario_file

START = datetime(2030, 3, 13, 23, 59, tzinfo=UTC)
# Seconds of a quick logger with a dropout, a slow one, and one with a break of an hour.
FIXES = {
    "cab 1": [*range(20), *range(45, 100)],
    "cab 2": [5, 65, 125, 220, 280],
    "cab 10": [5, 15, 25, 3625, 3635],
}
ROWS = [
    (START + timedelta(seconds=s), name, 10 + 1e-4 * (s % 3000), 50 + index / 1000)
    for index, (name, seconds) in enumerate(FIXES.items())
    for s in seconds
]


def read(name="t.csv", **settings):
    road = {"trace": name} | settings.pop("road", {})
    scenario = scenario_file.load({"duration": "forever", "warmup": 0, "road": road, **settings})
    arrays = {key: each.tolist() for key, each in scenario.arrays.items()}
    return scenario, arrays | {"sites": [site[:3] for site in arrays.get("sites", [])]}


def write(rows=ROWS, time=datetime.timestamp, header="time,id,lon,lat", name="t.csv"):
    lines = [",".join(map(str, [time(row[0]), *row[1:]])) for row in rows]
    Path(name).write_text("\n".join([header, *lines]))
    return name


def test_a_vehicle_stays_through_late_fixes_and_leaves_in_a_long_silence():
    scenario, arrays = read(write())
    assert arrays["names"] == list(FIXES)
    visits = [*zip(arrays["visit_from_s"], arrays["visit_until_s"], strict=True)]
    assert visits == [(0, 100), (5, 340), (5, 35), (3625, 3645)]
    assert "off the road: 1 of them" in scenario.notes[0]
    assert read(road={"max_gap": "2 h"})[1]["visit_from_s"] == [0, 5, 5]
    assert read(road={"max_gap": "20 s"})[1]["visit_until_s"][:2] == [20, 100]


def in_some_zone(time):
    return time.astimezone(timezone(timedelta(hours=time.second % 5 - 2))).isoformat()


@pytest.mark.parametrize(
    ("header", "time"),
    [
        ("time", in_some_zone),
        ("Timestamp", lambda time: f"{time:%Y-%m-%d %H:%M:%S}"),
        ("time", lambda time: f"{time:%Y/%m/%d %H:%M:%S.000} UTC"),
        ("time", lambda time: f"{time:%d.%m.%Y %H:%M:%S}"),
        ("time", lambda time: f"{time:%d/%m/%Y %H:%M:%S}"),
        ("time", lambda time: f"{time:%-m/%-d/%y %-I:%M:%S %p}"),
        ("date,time", lambda time: f"{time:%Y-%m-%d,%H:%M:%S}"),
        *(("time", lambda time, n=n: int(time.timestamp()) * 10**n) for n in (3, 6, 9)),
    ],
)
def test_a_time_means_the_same_however_it_is_written(header, time):
    assert read(write(time=time, header=f"{header},id,lon,lat"))[1] == read(write())[1]


@pytest.mark.parametrize(
    "kind", [pa.timestamp("ms", "Asia/Tokyo"), pa.timestamp("ns"), pa.timestamp("s")]
)
def test_parquet_timestamps(kind):
    time, name, lon, lat = zip(*ROWS, strict=True)
    table = pa.table({"time": pa.array(time).cast(kind), "id": name, "lon": lon, "lat": lat})
    pq.write_table(table, "t.parquet")
    assert read("t.parquet")[1] == read(write())[1]


@pytest.mark.parametrize("seed", range(5))
def test_order_repeats_and_odd_spaces_make_no_difference(seed):
    rng = random.Random(seed)
    spellings = ["{} {}", "{}\N{NO-BREAK SPACE}{}", "{} {}\N{NO-BREAK SPACE}", "\u200b{}\u202f{}"]
    rows = [(t, rng.choice(spellings).format(*name.split()), *at) for t, name, *at in ROWS]
    rows += rng.sample(rows, 5)
    rng.shuffle(rows)
    assert read(write(rows))[1] == read(write())[1]


def test_dated_tasks_count_from_the_traces_start_or_else_from_the_first():
    tasks = [
        (START + timedelta(seconds=s), "cab\N{NO-BREAK SPACE}2", "traffic") for s in (70, 7, -9)
    ]
    workload = {"tasks": write(tasks, datetime.isoformat, "time,vehicle,app", "tasks.csv")}
    assert read(write(), workload=workload)[1]["task_s"] == [7, 70]
    assert read(None, workload=workload)[1]["task_s"] == [0, 16, 79]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,car,0,0\n1,car,9,0", "has no header"),
        ("2030-03-01T08:00:00Z,cab,10,50\n2030-03-01T08:00:09Z,cab,10,50", "has no header"),
        ("1700000000;cab;10,5;50,5", "has no header"),
        ("time,id,x,y\n01/02/2030 23:59:59,a,0,0\n02/02/2030 00:00:01,a,9,0", "day or the month"),
        (
            "time,id,x,y\n2030-03-01T08:00:00Z,a,0,0\n2030-03-01T08:00:01,a,9,0",
            "line 3: some times",
        ),
        ("time,id,x,y\n23:59:59,a,0,0\n00:00:01,a,9,0", "may pass midnight"),
        ("time,id,x,y\n20300301080000,a,0,0", "no time since 1970"),
        ("time,id,x,y\n0,a,0,0\n0,a,900,0", "line 3: the vehicle 'a' is in two places"),
        ("time,id,lon,lat\n0,a,35.6,139.7\n9,a,35.6,139.701", "Are they swapped"),
        ("time,id,x,y" + "".join(f"\n{n / 86_400},a,{99 * n},0" for n in range(20)), "drive at"),
    ],
)
def test_what_is_ambiguous_is_named(text, message):
    Path("t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read()


@pytest.mark.parametrize("first", ["person", "container"])
@pytest.mark.parametrize("mesoscopic", [False, True])
def test_sumos_columns_may_be_named_after_what_is_no_vehicle(first, mesoscopic):
    lines = ["timestep_time;*_id;*_x;*_y;*_type;*_lane;*_edge".replace("*", first)]
    for t in range(200):
        # A mesoscopic vehicle jumps from segment to segment. This is 900 m a minute.
        lon = 13.4 + 0.0133 * (t // 60 if mesoscopic else t / 60)
        lines += [f"{t};car;{lon};52.5;sedan;{';ab' if mesoscopic else 'ab_0;'}"] * (t > 0)
        lines += [f"{t};own;13.4;52.5;mine;;ab", f"{t};box;13.4;52.5;DEFAULT_CONTAINERTYPE;;ab"]
    Path("t.csv").write_text("\n".join(lines))
    _, arrays = read()
    assert arrays["names"] == ["car"]
    assert np.ptp(arrays["sites"], axis=0)[0] > 2000
