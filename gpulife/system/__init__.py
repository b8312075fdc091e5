"""What the operating system and the installation give: memory, cores, signals, files and packages."""
