"""Engines for the infinite plane. What the fast ones do on the host is here, once for both."""
