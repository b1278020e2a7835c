"""The `gaze` command."""
