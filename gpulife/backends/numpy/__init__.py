"""The numpy back end, which is the oracle for the others."""
