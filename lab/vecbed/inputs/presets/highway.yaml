# A 16 km ring road with 40 roadside units (RSUs), three apps and a distant cloud.
# Apps, bandwidths and processors follow Tables II and III of Al-Tarawneh and Alnawayseh,
# "Performance Assessment of Context-aware Online Learning for Task Offloading in Vehicular
# Edge Computing Systems". Quantities carry units. A key that you delete keeps the value here.

format_version: 1
kind: offloading       # a policy chooses each task's route. For a market, see the preset cell-1

policy: toll           # a name from `vecbed policies`, file.py:Class or module:Class
clock: live            # live: real gRPC on Ray, in real time. virtual: one process, flat out
seed: 1
vehicles: 1700         # in each region
scale: 1               # regions under the one orchestrator, each with its own road and cloud
duration: 60 s         # tasks arrive for this long, warm-up included, or `forever`
warmup: 10 s           # the summary leaves out tasks created before this
arrivals: null         # a number here replaces duration: stop after so many counted tasks
speed: 1               # live clock only: model seconds per wall-clock second

apps:                  # each vehicle runs one app for the whole run
  traffic:
    share: 30%         # of the vehicles
    gap: 3 s           # mean time between one vehicle's tasks, exponential
    input: 20 KB       # this and its neighbours can be distributions: `lognormal 20 KB sigma 0.5`
    output: 20 KB
    length: 3000 MI    # millions of instructions
    edge_share: 6%     # what one task takes of an edge VM, which admits up to 100%
    cloud_share: 1.6%
    deadline: 0.5 s    # QoE is 100 up to the deadline and 0 from twice the deadline
    sensitivity: 0.6   # the part of QoE that is lost at once on missing the deadline
    # service: http://127.0.0.1:8080   # a real one in place of the modelled compute stage
    # payloads: frames/                # and the bodies to send it
  danger:
    share: 35%
    gap: 5 s
    input: 40 KB
    output: 20 KB
    length: 10000 MI
    edge_share: 20%
    cloud_share: 4%
    deadline: 1.25 s
    sensitivity: 0.9
  infotainment:
    share: 35%
    gap: 15 s
    input: 20 KB
    output: 80 KB
    length: 20000 MI
    edge_share: 40%
    cloud_share: 8%
    deadline: 1.75 s
    sensitivity: 0.35

workload:
  spread: 10%          # input, output and length are uniform within this of their means
  start_from: 0 s      # each vehicle's first gap begins at a uniform time between these two
  start_until: 0 s
  tasks: null          # a CSV or an earlier run's tasks.parquet, to replay in place of all this

road:                  # one way; each RSU covers one segment
  rsus: 40
  segment: 400 m
  speeds: [            # one per segment; the list repeats
    60 km/h, 60 km/h, 60 km/h, 60 km/h, 60 km/h, 40 km/h, 40 km/h, 40 km/h, 40 km/h, 20 km/h,
    20 km/h, 40 km/h, 40 km/h, 40 km/h, 40 km/h, 60 km/h, 60 km/h, 60 km/h, 60 km/h, 60 km/h]
  start: stationary    # stationary: slow segments start crowded. uniform: even along the road
  handover: follow     # follow: a result follows its vehicle. origin: as in EdgeCloudSim
  # In place of the ring: SUMO's floating-car data. It sets `vehicles` and `rsus`.
  trace: null          # an XML, CSV or Parquet file, gzipped or not
  coordinates: auto    # metres or degrees
  skip: 0 s            # of the trace's start
  max_gap: null        # a longer gap between fixes is time off the road; null suits each vehicle
  sites: null          # a CSV of RSUs; null places enough to cover this much of the trace:
  cover: 100%
  range: 300 m         # of a site that gives none
  hysteresis: 20 m     # a vehicle changes site when another is this much nearer

links:                 # concurrent transfers share the bandwidth equally, each direction apart
  wlan:                # vehicle to RSU, one for each RSU
    bandwidth: 100 Mbps
    propagation: 2 ms  # each way
    jitter: 0 ms       # each transfer waits up to this much more, uniformly
    loss: 0%           # the chance that a transfer is lost, which fails its task
    buffer: 1 s        # a transfer that would raise the backlog above this is refused
  man:                 # RSU to RSU
    scope: rsu         # rsu: one port for each RSU. region: one link for them all
    bandwidth: 1000 Mbps
    propagation: 10 ms
    jitter: 0 ms
    loss: 0%
    buffer: 1 s
  wan:                 # RSUs to the cloud, one for the region
    bandwidth: 50 Mbps
    propagation: 150 ms
    jitter: 0 ms
    loss: 0%
    buffer: 1 s
  cellular:            # vehicles to the cloud, one for the region
    bandwidth: 20 Mbps
    propagation: 160 ms
    jitter: 0 ms
    loss: 0%
    buffer: 1 s

edge:
  vms: 2               # at each RSU
  cores: 2             # in each VM; a task uses at most one
  speed: 20000 MIPS    # of each core
  placement: nearest   # nearest: the vehicle's RSU, else one neighbour. round-robin: every VM
  each: []             # for RSUs that differ, {vms, cores, speed} of each; the list repeats

cloud:
  vms: 20
  cores: 2
  speed: 75000 MIPS
  placement: round-robin   # or least-loaded

onboard:               # the vehicle's own processor, Route.LOCAL
  open: false
  cores: 1
  speed: 1000 MIPS

control:               # requests, decisions, outcomes, load reports and failure notices
  latency: 5 ms        # each way
  report_period: 100 ms    # how often servers report their load; 0 reports every change
  teach_mobility: true     # whether the policy hears of mobility failures

timeouts:              # counted in the vehicle from a task's creation
  decision: 1 s
  task: 10 s

energy:                # what the vehicle draws; round figures, to replace with your hardware's
  wlan_send: 1.5 W
  wlan_receive: 1 W
  cellular_send: 3 W
  cellular_receive: 1.5 W
  compute: 5 W         # for each busy on-board core

live:
  orchestrators: 1     # more share the regions, each with its own copy of the policy
  rsus: null           # actors in each role; null is as many as the load and the cores call for
  clouds: null
  fleets: null         # any number creates the same tasks
  # On a cluster: a Ray resource that a role's hosts must have; files and folders that a policy
  # opens; and the first of the services' ports, if they are not to be any free ones.
  resources: {orchestrators: null, rsus: null, clouds: null, fleets: null}
  files: []
  first_port: null
  payloads: false      # true also sends each transfer's bytes over gRPC

# Local ports through which real clients call as a vehicle:
#   clients:
#     - {port: 9000, app: traffic, vehicle: 7}

# Faults and changes. The preset `outage` has examples, and the manual every kind:
#   events:
#     - {at: 20 s, for: 15 s, what: link, link: wan, bandwidth: 50%}
events: []

# Constructor arguments, under a built-in policy's name or your own class's name. For example:
#   policy_options:
#     fixed:
#       probabilities:
#         traffic: {edge: 1}
#         danger: {edge: 0.5, cloud_rsu: 0.5}
policy_options: {}
