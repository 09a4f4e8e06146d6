# Each dashboard's panels, as [title, unit, query]. `dashboards.py` makes Grafana's JSON of them.
# In a query, RATE(name) is a counter's rate, NOW(name) a gauge, and Q50(name) or Q99(name) a
# histogram's quantile, each for the chosen runs. A panel's series are named by the labels that its
# query keeps. A title alone begins a row.

Overview:
  - [Quality of experience, percentunit, 'sum by (run) (RATE(qoe_total)) / sum by (run) (RATE(tasks_total))']
  - [Failed, percentunit, 'sum by (run) (RATE(tasks_total{outcome!="success"})) / sum by (run) (RATE(tasks_total))']
  - [Tasks ending, reqps, 'sum by (run) (RATE(tasks_total))']
  - [Tasks in flight, short, 'sum by (run) (NOW(tasks_in_flight))']
  - [Mean service time, s, 'sum by (run) (RATE(service_time_seconds_sum)) / sum by (run) (RATE(service_time_seconds_count))']
  - ['Service time, p99', s, 'Q99(service_time_seconds by run, app)']
  - [Failures by cause, reqps, 'sum by (run, outcome) (RATE(tasks_total{outcome!="success"})) > 0']
  - [Energy for each task, joule, 'sum by (run) (RATE(energy_joules_total)) / sum by (run) (RATE(tasks_total))']

Network and servers:
  - ['Links, mean time busy', percentunit, 'max by (run, link, direction) (NOW(link_utilisation_ratio{of="mean"}))']
  - ['Links, the busiest of each kind', percentunit, 'max by (run, link, direction) (NOW(link_utilisation_ratio{of="busiest"}))']
  - ['VMs, mean admitted share', percentunit, 'max by (run, tier) (NOW(vm_utilisation_ratio{of="mean"}))']
  - ['VMs, the busiest', percentunit, 'max by (run, tier) (NOW(vm_utilisation_ratio{of="busiest"}))']
  - [Refused by a link or lost, reqps, 'sum by (run, route) (RATE(tasks_total{route!="none", outcome=~"network|loss"}))']
  - [Refused by a server or down, reqps, 'sum by (run, route) (RATE(tasks_total{route!="none", outcome=~"capacity|outage"}))']
  - [Each RSU]
  - [Tasks from its cell, reqps, 'sum by (run, rsu) (RATE(rsu_tasks_total))']
  - [Failed in its cell, percentunit, 'sum by (run, rsu) (RATE(rsu_tasks_total{result="failure"})) / sum by (run, rsu) (RATE(rsu_tasks_total))']
  - [QoE in its cell, percentunit, 'sum by (run, rsu) (RATE(rsu_qoe_total)) / sum by (run, rsu) (RATE(rsu_tasks_total))']
  - [Mean service time in its cell, s, 'sum by (run, rsu) (RATE(rsu_service_time_seconds_total)) / sum by (run, rsu) (RATE(rsu_tasks_total{result="success"}))']
  - ['Its VMs, admitted share', percentunit, 'max by (run, rsu) (NOW(rsu_utilisation_ratio{resource="edge_vm"}))']
  - ['Its WLAN, time busy in the busier direction', percentunit, 'max by (run, rsu) (NOW(rsu_utilisation_ratio{resource=~"wlan_.*"}))']

Policy:
  - [Routes chosen, percentunit, 'sum by (run, route) (RATE(tasks_total)) / on (run) group_left sum by (run) (RATE(tasks_total))']
  - ['Sent to the edge, by app', percentunit, 'sum by (run, app) (RATE(tasks_total{route="edge"})) / sum by (run, app) (RATE(tasks_total))']
  - [QoE by app, percentunit, 'sum by (run, app) (RATE(qoe_total)) / sum by (run, app) (RATE(tasks_total))']
  - [Median service time by route, s, 'Q50(service_time_seconds by run, route)']
  - ['Decision time, p99', s, 'Q99(decision_time_seconds by run)']
  - [Requests with no decision, reqps, 'sum by (run, outcome) (RATE(tasks_total{outcome=~"decision_.*"}))']
  - ["The server's errors, by status", reqps, 'sum by (run, code) (RATE(decision_errors_total))']
  - [Outcomes that the server did not take, reqps, 'sum by (run) (RATE(lost_outcomes_total))']

Market:
  - [Revenue for each arrival, 'prefix:$', 'sum by (run) (RATE(revenue_dollars_total)) / sum by (run) (RATE(tasks_total))']
  - [Consumer surplus for each arrival, 'prefix:$', 'sum by (run) (RATE(consumer_surplus_dollars_total)) / sum by (run) (RATE(tasks_total))']
  - [Sold, percentunit, 'sum by (run, app) (RATE(tasks_total{route="", outcome="success"})) / sum by (run, app) (RATE(tasks_total))']
  - ['Not sold, by cause', reqps, 'sum by (run, outcome) (RATE(tasks_total{route="", outcome!="success"})) > 0']
  - [Mean price offered, 'suffix: $/GI', 'sum by (run, app) (RATE(offer_price_dollars_sum)) / sum by (run, app) (RATE(offer_price_dollars_count))']
  - [Mean compute offered, 'suffix: GIPS', 'sum by (run, app) (RATE(offer_compute_gips_sum)) / sum by (run, app) (RATE(offer_compute_gips_count))']
  - [Mean bandwidth offered, 'suffix: MHz', 'sum by (run, app) (RATE(offer_bandwidth_mhz_sum)) / sum by (run, app) (RATE(offer_bandwidth_mhz_count))']
  - [Capacity in use, percentunit, 'max by (run, resource, of) (NOW(cell_utilisation_ratio))']
  - [Each RSU]
  - [Revenue each second, 'prefix:$', 'sum by (run, rsu) (RATE(rsu_revenue_dollars_total))']
  - [Its capacity in use, percentunit, 'max by (run, rsu, resource) (NOW(rsu_utilisation_ratio{resource=~"compute|bandwidth"}))']

Testbed health:
  - [Faithful so far, bool_yes_no, 'min by (run) (NOW(faithful))']
  - [Services up, bool_yes_no, 'min by (run, service) (NOW(service_up))']
  - ['Lateness, p99 (the limit is 25 ms)', s, 'Q99(lateness_seconds by run)']
  - ['Lateness, median', s, 'Q50(lateness_seconds by run)']
  - ['CPU, of one core', percentunit, 'sum by (run, service) (RATE(service_cpu_seconds_total))']
  - [Messages dropped, short, 'sum by (run) (NOW(dropped_messages_total))']
