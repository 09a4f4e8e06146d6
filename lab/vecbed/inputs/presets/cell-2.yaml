# The pricing paper's Cell 2: as cell-1, with ten times as many of the heaviest tasks.

preset: cell-1
apps:
  app1: {gap: 200 s}
  app2:
  app3:
policy_options:
  fixed-price: {compute: 500 GIPS, bandwidth: 5 MHz}
  mrok: {compute: 500 GIPS, bandwidth: 5 MHz}
