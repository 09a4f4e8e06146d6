"""The RSU and cloud nodes, the gRPC host that runs any nodes live, and `/metrics`."""
