# A market: one edge server sells compute and bandwidth, mostly to small tasks.
# Cell 1 of Tütüncüoğlu and Dán, "Sample-efficient Learning for Edge Resource Allocation and
# Pricing with BNN Approximators". Quantities carry units. A key that you delete keeps the value
# here. Where a value varies, write one value, `A to B`, or one such as `lognormal MEDIAN sigma S`.

format_version: 1
kind: market           # a policy makes each arrival an offer

policy: thompson       # a name from `vecbed policies`, file.py:Class or module:Class
clock: virtual         # live: real gRPC on Ray, in real time. virtual: one process, flat out
seed: 1
vehicles: 1            # sources of arrivals in each region; each has a stream for every app
scale: 1               # regions under the one orchestrator
duration: 30 d         # devices arrive for this long, warm-up included
warmup: 0 s            # the summary leaves out arrivals before this
arrivals: null         # a number here replaces duration: stop after so many counted arrivals
speed: 1               # live clock only: model seconds per wall-clock second

apps:
  app1:
    gap: 2000 s        # mean time between arrivals
    gap_shape: 1       # of the gaps' gamma distribution: 1 is exponential, more is more regular
    input: 0.01 GB to 0.1 GB
    complexity: 400 KI/B   # thousands of instructions for each byte of input
    image: 64 GB       # what caching the app takes of the storage
  app2: {gap: 1000 s, gap_shape: 1, input: 0.2 GB to 0.5 GB, complexity: 100 KI/B, image: 64 GB}
  app3: {gap: 20 s, gap_shape: 1, input: 0.01 GB to 0.1 GB, complexity: 3 KI/B, image: 64 GB}

cell:                  # what each RSU has to sell
  compute: 10000 GIPS
  bandwidth: 100 MHz
  storage: 256 GB
  cached: null         # a list of apps; null caches as many as fit, the most work per byte first

offers:                # what one device may be offered
  compute: 200 GIPS to 1000 GIPS
  bandwidth: 0.1 MHz to 20 MHz
  price: 0.000001 $/GI to 0.001 $/GI

devices:               # private, and drawn afresh for each arrival
  speed: 1 GIPS to 10 GIPS     # of its own processor, which just meets its deadline
  power_cap: 0.1 W to 1 W
  gain: 0.3 to 1
  noise: 0.1 W to 1 W
  kappa: 0.01          # its processor draws kappa x speed^2, in W with speed in GIPS
  beta: 0.001          # the weight of energy spent on sending
  energy_price: 0.01 $/J
  shifts: []           # such as [{at: 10 d, valuations: 0.5}]: from then, energy_price x 0.5

road:                  # with more than one RSU, the sources drive round a ring of cells
  rsus: 1
  segment: 400 m
  speeds: [60 km/h]
  start: stationary
  # In place of the ring: SUMO's floating-car data. It sets `vehicles` and `rsus`.
  trace: null          # an XML, CSV or Parquet file, gzipped or not
  coordinates: auto    # metres or degrees
  skip: 0 s            # of the trace's start
  max_gap: null        # a longer gap between fixes is time off the road; null suits each vehicle
  sites: null          # a CSV of RSUs; null places enough to cover this much of the trace:
  cover: 100%
  range: 300 m         # of a site that gives none
  hysteresis: 20 m     # a vehicle changes site when another is this much nearer

control:
  latency: 0 s         # each way, for every message of a sale

timeouts:
  decision: 1 s        # a device that has no quote by then computes by itself
  offer: 1 s           # the orchestrator holds an offer's capacity for this long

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

events: []             # such as [{at: 5 d, for: 1 d, what: surge, rate: 3}]

# These two baselines are given the best constant offer and the range of the devices' valuations,
# as if they knew the demand. No other policy is told anything.
policy_options:
  fixed-price: {compute: 1000 GIPS, bandwidth: 12.5 MHz, price: 0.000525 $/GI}
  mrok: {compute: 1000 GIPS, bandwidth: 10 MHz, lowest: 0.0001 $/GI, highest: 0.001 $/GI}
