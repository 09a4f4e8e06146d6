"""`vecbed monitor`: Prometheus and Grafana, set up for vecbed."""
