# EdgeCloudSim's vehicular sample as shipped, with its link formula and its handover rule.
# Whatever is not set here is as in `highway`.

preset: highway
clock: virtual         # agreement with EdgeCloudSim is measured on this clock
duration: 60 min
warmup: 180 s

apps:
  traffic: {cloud_share: 1.2%, deadline: 0.5 s, sensitivity: 0.5}
  danger: {deadline: 1 s, sensitivity: 0.8}
  infotainment: {deadline: 1.5 s, sensitivity: 0.25}

workload: {start_from: 10 s, start_until: 20 s}
road: {start: uniform, handover: origin}

# A link with a `formula` gives every transfer the M/M/1 delay of the last window's traffic, and
# refuses them all while that delay is above `buffer`. The shipped settings misspell the WAN's and
# the cellular link's propagation delays, so EdgeCloudSim runs without them, and so does this.
links:
  wlan:
    bandwidth: 10 Mbps
    propagation: 0 s
    buffer: 7.5 s
    formula: &formula
      refresh: 0.5 s
      expected_share: 40%        # of its vehicles' tasks, assumed until there is traffic to count
      overloaded_reads: 9 s      # what the view shows while the link refuses
      background_messages: 0     # a second from each vehicle, beside the tasks
      background: 0 KB/s         # their volume, from each vehicle
  man:
    scope: region
    buffer: 7.5 s
    formula: {<<: *formula, expected_share: 35%, background_messages: 10, background: 50 KB/s}
  wan:
    propagation: 0 s
    buffer: 7.5 s
    formula: {<<: *formula, expected_share: 15%, overloaded_reads: 7 s}
  cellular:
    propagation: 0 s
    buffer: 7.5 s
    formula: {<<: *formula, expected_share: 10%, overloaded_reads: 8 s}

edge: {speed: 10000 MIPS, placement: round-robin}
control: {latency: 0 s, teach_mobility: false}
timeouts: {task: 60 s}
