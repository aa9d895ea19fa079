"""The installer, on a PATH where the package tools are stand-ins that only take notes."""

import shutil
import subprocess

import pytest

from harness import ROOT


@pytest.fixture
def install(tmp_path):
    def program(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    for name in ("bash", "env"):
        (tmp_path / name).symlink_to(shutil.which(name))
    notes = tmp_path / "notes"
    program("sudo", 'exec "$@"')
    program("apt-get", f'echo "$*" >> "{notes}"')
    program("dpkg-query", 'case $3 in libuv1-dev) echo not-installed;; *) echo "installed ";; esac')
    for name in ("cc", "cmake", "pkg-config", "kcat"):
        program(name, "")

    def run(*groups):
        notes.write_text("")
        command = [ROOT / "scripts" / "install.sh", *groups]
        done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
        return done, notes.read_text().splitlines()

    return run


def test_only_what_is_missing_is_installed_and_it_is_named(install):
    done, calls = install("build", "kcat")
    assert done.stdout == "Installing Debian packages: ninja-build libuv1-dev\n"
    assert calls[0].endswith(" update")
    assert calls[1].endswith(" install --yes --no-install-recommends ninja-build libuv1-dev")


def test_nothing_happens_when_all_is_there(install):
    done, calls = install("checked", "kcat")
    assert (done.returncode, done.stdout, done.stderr, calls) == (0, "", "", [])


def test_without_apt_it_says_what_to_install(install, tmp_path):
    (tmp_path / "apt-get").unlink()
    done, _ = install("build")
    assert done.returncode == 1 and "ninja-build libuv1-dev" in done.stderr
