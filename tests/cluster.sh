#!/bin/sh
# A Ray head and two workers, as hosts on a private bridge with no route out. Run it in new user,
# network and mount namespaces. Each worker has a clock of its own, and cannot see the folder $1.
# $2 is an empty folder with a short path. Ray's token is in RAY_AUTH_TOKEN.
set -e
export HOME="$2" PYTHONUNBUFFERED=1
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
echo '{}' >"$HOME/ray_bootstrap_config.yaml"
cd "$HOME"
ip link set lo up
ip link add lan type bridge
ip addr add 192.0.2.1/24 dev lan
ip link set lan up
start="ray start --block --disable-usage-stats --num-cpus=1 --num-gpus=0 --object-store-memory=80000000"
$start --head --node-ip-address=192.0.2.1 --temp-dir="$HOME" --resources='{"TPU": 0}' >head.log 2>&1 &
until grep -q "Ray runtime started" head.log; do sleep 0.2; done
for n in 2 3; do
  mkdir "extra-$n"
  PYTHONPATH="$HOME/extra-$n" unshare --net --mount --time --monotonic $((n * n * 1000)) --fork sh -ec "
    mount -t tmpfs none '$1'
    touch 'apart-$n'
    until ip link set eth$n up 2>/dev/null; do sleep 0.1; done
    ip link set lo up
    ip addr add 192.0.2.$n/24 dev eth$n
    exec $start --address=192.0.2.1:6379 --node-ip-address=192.0.2.$n \
      --resources='{\"TPU\": 0, \"worker$n\": 1}'" >"worker-$n.log" 2>&1 &
  echo $! >"worker-$n.pid"
  until [ -e "apart-$n" ]; do sleep 0.1; done
  ip link add "port$n" type veth peer name "eth$n" netns $!
  ip link set "port$n" master lan up
  # One at a time, or both pick the same socket's name in the folder that they share.
  until grep -q "Ray runtime started" "worker-$n.log"; do sleep 0.2; done
done
touch ready
wait
