"""Compiles a function of fixed shapes for the CPU, as a CUDA graph does for a GPU.

Its operations are recorded once, lowered onto a few C++ kernels that take any shape, fused, and
given fixed addresses. So the C++ compiler runs once on a machine, not once for each network.
"""
