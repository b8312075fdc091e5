"""Circuits of three-input gates, which the CUDA and CPU back ends both compile."""
