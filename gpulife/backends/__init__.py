"""The engines that hold and step a grid. Each is imported on first use, by `selection`."""
