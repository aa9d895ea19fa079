"""Apicurio Registry in memory, on loopback, through its Confluent-compatible API."""

import re
import subprocess
import tarfile

from harness import jvm
from harness.waiting import wait_until

VERSION = "2.3.1.Final"
BASE = "/apis/ccompat/v6"


def _unpack(folder):
    artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
    goal = f"{jvm.DEPENDENCY_PLUGIN}:copy"
    jvm.checked(
        ["mvn", "--batch-mode", "--quiet", goal, artifact, "-DoutputDirectory=."], cwd=folder
    )
    [archive] = folder.glob("*.tar.gz")
    with tarfile.open(archive) as members:
        members.extractall(folder)
    archive.unlink()


class Apicurio:
    def __init__(self, folder):
        self.log_path = folder / "apicurio.log"

    def _address(self):
        log = self.log_path.read_text(errors="replace")
        assert self.process.poll() is None, f"Apicurio ended:\n{log}"
        return re.search(r"Listening on: http://(127\.0\.0\.1:\d+)", log)

    def __enter__(self):
        jar = (
            jvm.cached(("apicurio", VERSION), _unpack)
            / f"apicurio-registry-app-{VERSION}-runner.jar"
        )
        options = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx384m"]
        options += ["-Dquarkus.http.host=127.0.0.1", "-Dquarkus.http.port=0"]
        options += ["-Dregistry.enable.sentry=false", "-Dregistry.auth.enabled=false"]
        with self.log_path.open("wb") as log:
            command = ["java", *options, "-jar", jar]
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=self.log_path.parent
            )
        try:
            self.http = wait_until(self._address, "Apicurio listens")[1]
        except BaseException:
            self.__exit__()
            raise
        self.url = f"http://{self.http}{BASE}"
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
