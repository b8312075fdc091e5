"""The engine for the CPU's vector units, compiled at run time with llvmlite."""
