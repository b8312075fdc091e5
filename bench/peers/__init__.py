"""These peers are timed beside gpulife. They step only Life, and all but bgolly need a torus."""
