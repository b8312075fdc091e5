"""What holds where a user says nothing. `--help` imports this, so it imports nothing."""

DEFAULT_RULE = "B3/S23"
DEFAULT_DENSITY = 0.3
DEFAULT_SOUP_SIZE = (4096, 4096)
DEFAULT_GENERATIONS = 1000
DEFAULT_LIMIT = 100_000  # of the generations in which a world may settle
DEFAULT_SYMMETRY = "C1"
STANDARD_OUTPUT = "-"  # as the name of an output
ENSEMBLE_DENSITY = 0.5  # as in Catagolue's census
RULES_VARIABLE = "GPULIFE_RULES"  # it lists folders of .rule files, as PATH does those of programs
