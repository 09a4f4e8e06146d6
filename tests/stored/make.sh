#!/usr/bin/env bash
# Makes the files beside this script with the `vecbed` on the PATH, which must be of the release
# that they stand for. Reports are left out, as each holds 5 MB of Plotly.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=/tmp/stored # a run records its inputs' paths, and the tests put their own in place of this
mkdir $work && cd $work

printf 'time,id,x,y\n0,bus,0,0\n10,bus,100,0\n20,bus,200,0\n0,van,0,50\n10,van,0,150\n20,van,0,250\n' >trace.csv
printf 'x,y,vms\n100,100,1\n' >sites.csv
printf 'time_s,vehicle,app\n1,bus,traffic\n2,van,danger\n15,bus,traffic\n' >tasks.csv
printf 'import vecbed\n\n\nclass Mine(vecbed.Policy):\n    def decide(self, task, view):\n        return view.routes[int(task.length_mi > 5000)]\n' >mine.py
small="--vehicles 60 --duration 8s --warmup 1s"
virtual="--clock virtual"

vecbed init starter
vecbed run $virtual $small --set 'events=[{at: 6 s, for: 1 s, what: cloud-down}]' --out offloading
vecbed run $virtual cell-v --duration 3s --out market
vecbed run $virtual --duration 30s --warmup 0s --set road.trace=trace.csv --set road.sites=sites.csv \
  --set workload.tasks=tasks.csv --out replayed
vecbed run $small --out live
vecbed run $small --duration 5min --out killed &
until [ "$(stat -c %s killed/tasks.arrows 2>/dev/null || echo 0)" -gt 40000 ]; do sleep 0.1; done
kill -9 $!

vecbed sweep $small --policy toll,mine:Mine --seeds 2 --out sweep
vecbed stress --policy fixed --shape soak --rate 30 --duration 2s --hold 1s --out stress || true

vecbed run $virtual --policy fixed --duration 60s --vehicles 2400 --out recorded
vecbed train recorded --out ml-based.json
vecbed run $virtual $small --policy ml-based.json --out ml-based-saved
for seed in 1 2; do vecbed run $virtual $small --policy ml-based --seed $seed --out ml-based-$seed; done
vecbed train cell-v --policy thompson --arrivals 500 --out thompson.json
vecbed train cell-v --policy ppo --arrivals 200 --set policy_options.ppo.samples=64 --out ppo.json
for policy in mb-ppo adrap; do
  vecbed train cell-v --policy $policy --out $policy.json \
    --set "policy_options.$policy={samples: 200, epochs: 1, steps: 0}"
done
for policy in thompson ppo mb-ppo adrap; do
  vecbed run $virtual cell-v --duration 2s --policy $policy.json --out $policy-saved
done

cat >keeper.py <<'END'
import pickle, vecbed
class Keeper(vecbed.Policy):
    def prepare(self, setup): self.setup = setup
    def decide(self, task, view): return vecbed.Placement(view.routes[0])
    def learn(self, outcome): self.last = outcome
    def finish(self): pickle.dump([self.setup, self.last], open("kept.pickle", "wb"))
END
vecbed run $virtual $small --policy keeper.py:Keeper --out recorded/keeper

find . \( -name report.html -o -name __pycache__ -o -name recorded \) -prune -exec rm -r {} +
tar czf "$here/$(vecbed --version | cut -d' ' -f2).tar.gz" --owner=0 --group=0 .
rm -r $work
