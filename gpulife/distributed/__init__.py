"""One run shared by the processes of an MPI job. Rank 0 is the program, and the others serve its requests."""
