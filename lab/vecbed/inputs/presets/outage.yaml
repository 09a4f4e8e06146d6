# The highway, where ten RSUs fail, then the WAN loses half its bandwidth, then the cloud fails.

preset: highway
duration: 150 s
events:
  - {at: 30 s, for: 20 s, what: rsu-down, rsus: [5, 6, 7, 8, 9, 10, 11, 12, 13, 14]}
  - {at: 70 s, for: 20 s, what: link, link: wan, bandwidth: 50%}
  - {at: 110 s, for: 20 s, what: cloud-down}
