"""The hardware behind the channels, over `machine`."""
