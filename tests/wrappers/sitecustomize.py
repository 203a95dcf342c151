"""On PYTHONPATH, this lets unchanged JAX programs run on the simulator."""

import os

os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
# Autotuning times real kernels, and command buffers are graphs of kernel nodes.
os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0 --xla_gpu_enable_command_buffer="

# JAX looks for this device before it asks the driver.
exists = os.path.exists
os.path.exists = lambda path: path == "/dev/nvidia0" or exists(path)
