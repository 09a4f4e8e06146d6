# A market at the pace of vehicles: 35 arrivals a second, held for 0.2 to 8 s. Values are invented.

preset: cell-1
clock: live
duration: 60 s
apps:
  app1: {gap: 0.05 s, input: 0.5 MB to 2 MB, complexity: 40 KI/B}
  app2: {gap: 0.2 s, input: 2 MB to 8 MB, complexity: 20 KI/B}
  app3: {gap: 0.1 s, input: 0.05 MB to 0.2 MB, complexity: 200 KI/B}
cell: {compute: 4000 GIPS}
offers: {compute: 100 GIPS to 1000 GIPS}
devices: {speed: 20 GIPS to 60 GIPS, noise: 0.01 W to 0.1 W, kappa: 0.001}
policy_options:
  fixed-price: {compute: 300 GIPS, bandwidth: 8 MHz, price: 0.000425 $/GI}
  mrok: {compute: 200 GIPS, bandwidth: 6 MHz, lowest: 0.0002 $/GI, highest: 0.0006 $/GI}
