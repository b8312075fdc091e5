"""These modules are the parts of the benchmark, which `--only` chooses among."""
