"""The built-in networks on the GPU kernel: packs of jobs, and the check that comes first."""
