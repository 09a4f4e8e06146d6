# The pricing paper's Cell 3: as cell-2, with a tenth of the work in the heavy apps.

preset: cell-2
apps:
  app1: {complexity: 40 KI/B}
  app2: {complexity: 10 KI/B}
  app3:
policy_options:
  fixed-price: {compute: 1000 GIPS, bandwidth: 20 MHz, price: 0.000475 $/GI}
  mrok: {compute: 200 GIPS, bandwidth: 20 MHz}
