"""Pattern files, with a module for each format. Readers and writers stream, and know no back end."""
