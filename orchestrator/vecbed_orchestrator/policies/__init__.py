"""The built-in policies, one to a file. `vecbed_orchestrator.catalogue` names them."""
