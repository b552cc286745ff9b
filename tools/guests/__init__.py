"""Debian's kernels under QEMU, for tools/guest and for the end-to-end tests."""
