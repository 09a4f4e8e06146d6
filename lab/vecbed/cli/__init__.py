"""The `vecbed` command."""
