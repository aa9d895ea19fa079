"""What `make demo` runs."""

import os
import pty
import re
import signal
import subprocess
import sys

from harness import ROOT, command

DEMO = [sys.executable, ROOT / "examples" / "demo.py"]


def test_at_a_terminal_it_serves_until_ctrl_c_and_otherwise_it_stops(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path)}
    screen, terminal = pty.openpty()
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    demo = subprocess.Popen(DEMO, env=env, start_new_session=True, **streams)
    os.close(terminal)
    try:
        shown = b""
        while b"Ctrl-C stops it" not in shown:
            shown += os.read(screen, 4096)
        url = re.search(r"TARN_URL=(\S+)", shown.decode())[1]

        # The first demo has the default ports, if they were free, so this one must find others.
        other = subprocess.run(DEMO, env=env, input="", capture_output=True, text=True, timeout=300)
        assert other.returncode == 0, other.stderr
        assert re.search(r"\n  20000  \w+ ", other.stdout) and "ATTACH" in other.stdout
        assert f"{url}\n" not in other.stdout

        assert "shop.orders" in command.run("topic", "list", "--server", url).stdout
    finally:
        os.killpg(demo.pid, signal.SIGINT)
        status = demo.wait(120)
        os.close(screen)
    assert status == 0
    assert list(tmp_path.iterdir()) == []
