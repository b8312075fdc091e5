"""This is gpulife's benchmark. docs/performance.md describes its method.

Each module at this level is a command, run as `python -m bench` or `python -m bench.NAME`.
Each folder imports only those below it:

    round/     runs everything that needs a real GPU, within a time limit
    suites/    says what is measured, and against which targets
    reports/   holds the results, and prints them
    peers/     steps Life in the other ways that gpulife is compared with
    timing/    takes interleaved timings, checks the cells, and measures the machine's limits
"""
