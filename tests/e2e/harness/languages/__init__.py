"""The compilers and runtimes that workloads are made with."""
