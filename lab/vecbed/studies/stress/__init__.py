"""`vecbed stress`: rising or changing load on an orchestrator, against stated limits."""
