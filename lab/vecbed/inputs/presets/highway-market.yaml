# The highway's vehicles meet a cell-v market at each of its 40 RSUs, under one pricing policy.
# A cell with the mean of 42.5 vehicles has cell-v's demand; slow segments hold more.

preset: cell-v
vehicles: 1700
warmup: 10 s
apps:                  # each vehicle's own gaps
  app1: {gap: 2.125 s}
  app2: {gap: 8.5 s}
  app3: {gap: 4.25 s}
road:
  rsus: 40
  speeds: [
    60 km/h, 60 km/h, 60 km/h, 60 km/h, 60 km/h, 40 km/h, 40 km/h, 40 km/h, 40 km/h, 20 km/h,
    20 km/h, 40 km/h, 40 km/h, 40 km/h, 40 km/h, 60 km/h, 60 km/h, 60 km/h, 60 km/h, 60 km/h]
control: {latency: 5 ms}
