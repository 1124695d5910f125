"""What the process does with the memory that it frees."""

import ctypes
import os
import platform

_HAS_GLIBC = platform.libc_ver()[0] == "glibc"
_LIMITS = {  # glibc's name for each, with its number and its value in bytes
    "MMAP_THRESHOLD": (-3, 32 * 2**20),
    "TRIM_THRESHOLD": (-1, 128 * 2**20),
}


def reuse_freed_memory() -> None:
    """Have glibc keep freed arrays for the next block, in workers too. Faulting their pages in again is slow."""
    if not _HAS_GLIBC:
        return
    for name, (number, value) in _LIMITS.items():
        if (variable := f"MALLOC_{name}_") not in os.environ:
            os.environ[variable] = str(value)
            ctypes.CDLL(None).mallopt(number, value)


def return_freed_memory() -> None:
    """Give freed memory back to the system. glibc would otherwise keep what the largest piece of work took."""
    if _HAS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
