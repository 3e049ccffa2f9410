"""Runs a command in a pseudo-terminal of 100 by 30, and relays its keyboard and screen over pipes."""

import fcntl
import os
import pty
import select
import struct
import sys
import termios

pid, terminal = pty.fork()
if pid == 0:
    fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 30, 100, 0, 0))
    os.execvp(sys.argv[1], sys.argv[1:])

while True:
    source = select.select([terminal, 0], [], [])[0][0]
    try:
        data = os.read(source, 65536)
    except OSError:
        break
    if not data:
        break
    os.write(1 if source == terminal else terminal, data)

os.close(terminal)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
