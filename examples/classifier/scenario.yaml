# A real image classifier among the highway's 1,700 simulated vehicles. What is left out is as in
# the preset `highway`.
duration: 60 s
warmup: 5 s

apps:
  detect:
    service: http://127.0.0.1:8080/classify
    payloads: frames       # what the simulated vehicles send it
    share: 2%              # some 34 vehicles, which together call it about 3 times a second
    gap: 10 s
    length: 3000 MI        # a guess for the policy to plan with: 150 ms at the edge
    edge_share: 10%
    cloud_share: 2%
    deadline: 0.5 s
    sensitivity: 0.8
  traffic: {share: 30%}    # the preset's apps, which are modelled
  danger: {share: 33%}
  infotainment: {share: 35%}

edge:
  slowdown: 2              # an RSU is taken to be half as fast as this machine

clients:
  - {port: 9000, app: detect, vehicle: 7}

events:
  - {at: 20 s, for: 10 s, what: rsu-down}
