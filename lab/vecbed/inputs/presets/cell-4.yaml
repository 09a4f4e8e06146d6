# The pricing paper's Cell 4: as cell-3, with arrivals that are almost regular.

preset: cell-3
apps:
  app1: {gap_shape: 10}
  app2: {gap_shape: 100}
  app3: {gap_shape: 20}
