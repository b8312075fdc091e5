"""These modules take timings, and check that what was timed gave the right cells."""
