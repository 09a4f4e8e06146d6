"""How a policy is called: inline, timed, on a thread, or as a remote server."""
