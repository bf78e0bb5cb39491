"""Landlock for files, and seccomp for everything else."""

import ctypes
import errno
import importlib
import os
import signal
import socket
import sys
from collections.abc import Iterable
from pathlib import Path

# The first version that stops a file from being truncated, that of Linux 6.2.
_TRUNCATION_ABI = 3
_CLONE_THREAD = 0x10000
_PR_SET_PDEATHSIG = 1

# No call here starts a process, opens a socket, changes metadata or a limit, or acts on another process.
_ALLOWED_CALLS = """
    read readv pread64 write writev pwrite64 close lseek dup dup2 dup3 pipe pipe2 ftruncate fsync
    stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64 getcwd chdir umask
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 recvfrom sendto getsockname
    brk mmap munmap mremap mprotect futex membarrier rseq set_robust_list arch_prctl
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait sched_yield sched_getaffinity getcpu
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall pause alarm getitimer setitimer
    clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times getrusage getrlimit
    getpid getppid gettid getuid geteuid getgid getegid getrandom uname sysinfo exit exit_group
"""
# MADV_DONTNEED, MADV_FREE and MADV_HUGEPAGE. Root could use other advice to take memory offline.
_ALLOWED_ADVICE = (4, 8, 14)


def obstacle() -> str | None:
    """Why this system cannot confine a process in full, or None if it can."""
    return obstacle_to_files() or obstacle_to_calls()


def obstacle_to_files() -> str | None:
    if sys.platform != "linux":
        return "confinement needs Linux"
    try:
        import py_landlock
    except (ImportError, OSError) as error:
        return f"py-landlock must be installed ({error})"
    try:
        py_landlock.get_abi_version()
    except (py_landlock.LandlockError, OSError):
        return "the kernel does not offer Landlock"
    return None


def landlock_stops_truncation() -> bool:
    import py_landlock

    return py_landlock.get_abi_version() >= _TRUNCATION_ABI


def obstacle_to_calls() -> str | None:
    if sys.platform != "linux":
        return "confinement needs Linux"
    try:
        for module in ("fcntl", "termios", "pyseccomp"):
            importlib.import_module(module)
    except (ImportError, OSError, RuntimeError) as error:
        return f"pyseccomp and libseccomp must be installed ({error})"
    return None


def die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


class FileGuard:
    """Prepared once in the fork server. Each fork enters its own copy."""

    def __init__(self, readable: Iterable[Path], listable: Iterable[Path]) -> None:
        from py_landlock import AccessFs, Landlock

        self._rules = Landlock(strict=False).add_path_rule(os.devnull, access=AccessFs.READ_FILE | AccessFs.WRITE_FILE)
        self._allow(readable, listable)

    def enter(self, scratch: Path, readable: Iterable[Path], listable: Iterable[Path]) -> None:
        self._allow(readable, listable)
        self._rules.allow_read_write(scratch).apply()

    def _allow(self, readable: Iterable[Path], listable: Iterable[Path]) -> None:
        from py_landlock import AccessFs

        self._rules.add_path_rule(*listable, access=AccessFs.READ_DIR)
        for path in readable:
            access = AccessFs.READ_FILE | AccessFs.READ_DIR if path.is_dir() else AccessFs.READ_FILE
            self._rules.add_path_rule(path, access=access)


class CallGuard:
    """Prepared and entered as a FileGuard is."""

    def __init__(self) -> None:
        import fcntl
        import termios

        from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, Arg, SyscallFilter

        calls = self._calls = SyscallFilter(ERRNO(errno.EPERM))
        for name in _ALLOWED_CALLS.split():
            calls.add_rule(ALLOW, name)
        # An older Landlock does not see truncation, so only a file that it lets be opened for writing may be
        # truncated: O_TRUNC needs such a mode, ftruncate needs such a descriptor, and truncate is not allowed.
        for name, flags in (("open", 1), ("openat", 2)):
            calls.add_rule(ALLOW, name, Arg(flags, MASKED_EQ, os.O_TRUNC, 0))
            for mode in (os.O_WRONLY, os.O_RDWR):
                calls.add_rule(ALLOW, name, Arg(flags, MASKED_EQ, os.O_ACCMODE, mode))
        commands = {
            "fcntl": (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL, fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC),
            "ioctl": (termios.FIOCLEX, termios.FIONBIO),
        }
        for name, allowed in commands.items():
            for command in allowed:
                calls.add_rule(ALLOW, name, Arg(1, EQ, command))
        for advice in _ALLOWED_ADVICE:
            calls.add_rule(ALLOW, "madvise", Arg(2, EQ, advice))
        calls.add_rule(ALLOW, "prlimit64", Arg(0, EQ, 0), Arg(2, EQ, 0))
        # asyncio wakes itself through such a pair, whose ends can reach nothing but each other.
        stream = Arg(1, MASKED_EQ, 0xF, socket.SOCK_STREAM)
        calls.add_rule(ALLOW, "socketpair", Arg(0, EQ, socket.AF_UNIX), stream)
        # Threads only. The flags of clone3 are out of seccomp's sight; told that it is missing, libc uses clone.
        calls.add_rule(ALLOW, "clone", Arg(0, MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD))
        calls.add_rule(ERRNO(errno.ENOSYS), "clone3")

    def enter(self) -> None:
        from pyseccomp import ALLOW, EQ, Arg

        # No signal that stops it, since time does not count while it is stopped.
        for number in (0, signal.SIGABRT, signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV):
            self._calls.add_rule(ALLOW, "kill", Arg(0, EQ, os.getpid()), Arg(1, EQ, number))
            self._calls.add_rule(ALLOW, "tgkill", Arg(0, EQ, os.getpid()), Arg(2, EQ, number))
        self._calls.load()
