"""Host tools for actonce. The `actonce` command is their public surface."""
