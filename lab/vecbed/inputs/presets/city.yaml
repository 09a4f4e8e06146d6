# The highway's apps on a town's grid of streets, from a SUMO trace, with gaps in the coverage.
# `examples/sumo/make.sh` made the trace. For your own, set road.trace to a file.

preset: highway
road:
  trace: builtin:city
  range: 200 m
  cover: 90%
