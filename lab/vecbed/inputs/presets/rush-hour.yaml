# The highway's load rises to three times its own and ebbs, while drivers turn to infotainment.

preset: highway
duration: 180 s
events:
  - {at: 30 s, for: 120 s, what: surge, rate: 3, ramp: 40 s}
  - {at: 70 s, for: 40 s, what: mix, shares: {traffic: 20%, danger: 25%, infotainment: 55%}}
