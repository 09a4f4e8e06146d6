"""Users' real services and clients: the calls, the gateway, and the bodies between them."""
