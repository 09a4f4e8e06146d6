# A congested market, where both compute and bandwidth run out. It is not in the pricing paper.

preset: cell-1
duration: 36 h
apps:
  app1: {gap: 80 s}
  app2: {gap: 40 s, complexity: 40 KI/B}
  app3: {gap: 1 s, complexity: 10 KI/B}
cell: {compute: 5000 GIPS}
policy_options:
  fixed-price: {compute: 200 GIPS, bandwidth: 4 MHz, price: 0.0007 $/GI}
  mrok: {compute: 200 GIPS, bandwidth: 4 MHz}
