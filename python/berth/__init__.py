"""Run functions and commands on the GPUs you have."""
