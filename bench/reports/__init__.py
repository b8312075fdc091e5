"""These modules hold a run's results, describe its machine, and print its table."""
