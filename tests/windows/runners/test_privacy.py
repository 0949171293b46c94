import os
import subprocess
import sys

import pytest

# Root may read any process, so it becomes nobody. That turns dumping off, which a process begun as nobody has on.
PROGRAM = """
import ctypes, os, subprocess, sys
from windows.runners.processes import hide_process
if os.getuid() == 0:
    os.setgid(65534), os.setuid(65534), ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)
if sys.argv[1] == "hidden":
    hide_process()
subprocess.run('echo $KEPT; for part in environ mem; do (: < /proc/$PPID/$part) && echo $part; done', shell=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /proc.")
def test_a_child_of_the_same_user_inherits_the_environment_and_cannot_open_its_parent():
    def opened(how):
        command = [sys.executable, "-c", PROGRAM, how]
        return subprocess.run(command, env=os.environ | {"KEPT": "kept"}, capture_output=True, text=True).stdout.split()

    assert opened("open")[:2] == ["kept", "environ"]
    assert opened("hidden") == ["kept"]
