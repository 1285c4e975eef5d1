"""How much memory and scratch space a run is using, and how much memory there is."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path


def available_memory() -> int:
    """What a run can touch without swapping, within this process's control group too."""
    found = re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())
    assert found
    available = int(found[1]) * 1024
    for group in re.findall(r"^0::/(.*)", Path("/proc/self/cgroup").read_text(), re.M):
        folder = Path("/sys/fs/cgroup", group)
        for each in (folder, *folder.parents):
            with suppress(OSError, ValueError):  # Most groups have no limit.
                available = min(available, int((each / "memory.max").read_text()))
    return int(0.9 * available)


def resident_bytes(pid: int) -> int:
    """Leaves out mapped files, which the kernel can drop."""
    _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE")


def scratch_bytes(pid: int, scratch: str) -> int:
    """Includes files that were deleted but are still open."""
    sizes = {}
    for folder, _, names in (*os.walk(scratch), *os.walk(f"/proc/{pid}/fd")):
        for path in (os.path.join(folder, name) for name in names):
            with suppress(OSError):
                is_open = folder.startswith("/proc/")
                status = os.stat(path, follow_symlinks=is_open)
                if stat.S_ISREG(status.st_mode) and not (is_open and status.st_nlink):
                    sizes[status.st_ino] = max(status.st_blocks * 512, status.st_blksize)
    return sum(sizes.values())
