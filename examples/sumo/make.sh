#!/bin/sh
# Makes the city preset's trace and the tests' fixtures with SUMO: pip install eclipse-sumo pyarrow
set -e
repository=$(cd "$(dirname "$0")/../.." && pwd)
trips="python $(python -c 'import sumo; print(sumo.SUMO_HOME)')/tools/randomTrips.py --seed 1"
quiet="--no-step-log --no-warnings --seed 1"
cd "$(mktemp -d)"

# Nine streets each way, 250 m apart. The trace starts once the town has filled.
netgenerate --grid --grid.number 9 --grid.length 250 -L 2 --default-junction-type traffic_light -o city.net.xml
$trips -n city.net.xml -e 720 -p 0.3 --min-distance 800 -o city.trips.xml
sumo $quiet -n city.net.xml -r city.trips.xml -e 720 --fcd-output city.csv \
  --fcd-output.attributes x,y --device.fcd.begin 420 --device.fcd.period 3 --precision 0
python -c '
import sys, pyarrow as pa, pyarrow.csv as csv, pyarrow.parquet as pq
table = csv.read_csv("city.csv", parse_options=csv.ParseOptions(delimiter=";"))
table = table.sort_by([("vehicle_id", "ascending"), ("timestep_time", "ascending")])
table = table.cast(pa.schema([(name, pa.int32()) for name in table.column_names]))
pq.write_table(table, sys.argv[1], compression="zstd", use_dictionary=False, column_encoding="DELTA_BINARY_PACKED")
' "$repository/lab/vecbed/inputs/files/city.parquet"

# One block on the globe, with people on foot and in cars, a late start, and a teleport.
cat >block.nod.xml <<END
<nodes><node id="a" x="13.400" y="52.500"/><node id="b" x="13.406" y="52.500"/>
<node id="c" x="13.406" y="52.503"/><node id="d" x="13.400" y="52.503"/></nodes>
END
cat >block.edg.xml <<END
<edges><edge id="ab" from="a" to="b"/><edge id="bc" from="b" to="c"/>
<edge id="cd" from="c" to="d"/><edge id="da" from="d" to="a"/></edges>
END
cat >block.rou.xml <<END
<routes>
<route id="round" edges="ab bc cd da"/>
<person id="rider" depart="3600"><ride from="ab" to="cd" lines="taxi"/></person>
<vehicle id="taxi" depart="triggered" route="round"/>
<person id="walker" depart="3600"><walk edges="ab bc"/></person>
<vehicle id="van" depart="3604" route="round"><stop lane="ab_0" endPos="200" duration="60"/></vehicle>
<flow id="car" begin="3610" number="3" period="8" route="round"/>
</routes>
END
netconvert -n block.nod.xml -e block.edg.xml --proj.utm -o block.net.xml
block="sumo $quiet -n block.net.xml -r block.rou.xml -b 3590 -e 3720 --time-to-teleport 10 --device.fcd.period 2"
$block --fcd-output block.xml.gz
$block --fcd-output block.csv.gz
$block --fcd-output block.parquet
$block --fcd-output block-geo.xml.gz --fcd-output.geo --human-readable-time
cp block.xml.gz block.csv.gz block.parquet block-geo.xml.gz "$repository/tests/inputs/traces/"
