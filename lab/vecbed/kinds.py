"""Each kind of run, by the name that a scenario and a summary give it."""

from vecbed.kind import Kind
from vecbed.market.kind import MARKET
from vecbed.offloading.kind import OFFLOADING

KINDS: dict[str, Kind] = {"offloading": OFFLOADING, "market": MARKET}
