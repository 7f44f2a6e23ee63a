"""The CUDA forms of inner kernels. They are plain torch, so tests run them on a CPU too."""
