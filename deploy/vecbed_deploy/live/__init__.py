"""A live run: Ray, the actors that host the nodes, and the driver that supervises them."""
