"""Pattern files. Readers and writers stream in bands, and know no engine."""
