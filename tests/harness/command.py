"""Runs `tarn` where there is no server."""

import os
import socket
import subprocess

from harness import TARN


def run(*arguments, status=0, env=None, **options):
    """Output is text. TARN_URL names a port of ours on which nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        done = subprocess.run(
            [TARN.resolve(), *arguments],
            env=os.environ | {"TARN_URL": url} | (env or {}),
            text=True,
            timeout=60,
            **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            | options,
        )
    assert done.returncode == status, done.stderr
    return done
