"""Keeps mongod's per-CPU memory caches off on the kernels where it refuses to start with them.

MongoDB 8 turns them on if it can register restartable sequences (rseq), and then exits on Linux
6.19 and newer. glibc 2.35 and newer register first, which keeps the caches off. With an older
glibc, mongod is started through this file, which makes the system call fail.
"""

import ctypes
import os
import platform
import re
import struct
import sys

_RSEQ = {"x86_64": 334, "aarch64": 293}
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 22, 38, 2
_LOAD_CALL_NUMBER, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_FAIL_WITH_ENOSYS, _ALLOW = 0x0005_0026, 0x7FFF_0000


def launcher() -> list[str]:
    """What to put before mongod's command on this machine; mostly nothing."""
    library, version = platform.libc_ver()
    is_needed = (
        library == "glibc"
        and _series(version) < (2, 35)
        and _series(platform.release()) >= (6, 19)
        and platform.machine() in _RSEQ
    )
    return [sys.executable, "-I", "-S", __file__] if is_needed else []


def _series(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def _deny_rseq() -> None:
    """If the kernel refuses the filter, mongod's own message says why it does not start."""
    steps = [
        (_LOAD_CALL_NUMBER, 0, 0, 0),
        (_JUMP_IF_EQUAL, 0, 1, _RSEQ[platform.machine()]),
        (_RETURN, 0, 0, _FAIL_WITH_ENOSYS),
        (_RETURN, 0, 0, _ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    prctl = ctypes.CDLL(None).prctl
    prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
    prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(program), 0, 0)


if __name__ == "__main__":
    _deny_rseq()
    os.execv(sys.argv[1], sys.argv[1:])
