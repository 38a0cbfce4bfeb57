"""Runs a command that can reach nothing but loopback, and ends whatever it starts: python isolated.py COMMAND...

Ray asks the clouds' metadata addresses where it is running, and has no switch for that.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
_SET_FLAGS, _UP = 0x8914, 1


def is_isolated():
    return os.environ.get("ONLY_LOOPBACK") == "1" and not any(
        int(line.split()[1], 16) & 0xFF != 127 for line in Path("/proc/net/route").read_text().splitlines()[1:]
    )


if __name__ == "__main__":
    if os.getpid() != 1:
        os.execvp(UNSHARE[0], [*UNSHARE, sys.executable, *sys.argv])
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH14x", b"lo", _UP))
    environment = os.environ | {"ONLY_LOOPBACK": "1", "RAY_USAGE_STATS_ENABLED": "0"}
    command = subprocess.Popen(sys.argv[1:], env=environment)
    while (ended := os.wait())[0] != command.pid:  # as process 1, it also collects orphans
        pass
    sys.exit(os.waitstatus_to_exitcode(ended[1]))
