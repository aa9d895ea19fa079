"""A Java program that runs beside a test, such as a Connect worker."""

import subprocess
import time

from harness import jvm

LOGGING = ("org.apache.logging.log4j:log4j-slf4j-impl:2.25.5",)
PATIENCE_SECONDS = 300


class JavaService:
    """Its output and its warnings go to `log_path`, whose end is printed if the test fails."""

    def __init__(self, log_path, source, artifacts, *arguments):
        java, *rest = jvm.command(source, artifacts + LOGGING, *arguments)
        # Native libraries are unpacked as temporary files, which a killed JVM leaves behind.
        options = ["-Xmx512m", "-Dlog4j2.level=WARN", f"-Djava.io.tmpdir={log_path.parent}"]
        self.log_path = log_path
        with log_path.open("wb") as log:
            self.process = subprocess.Popen([java, *options, *rest], stdout=log, stderr=log)

    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_until(self, condition, what):
        """Returns the first true value of `condition()`. Fails at once if the program ends."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (value := condition()):
            assert self.process.poll() is None, f"the program ended before {what}"
            assert time.monotonic() < deadline, f"still waiting until {what}"
            time.sleep(0.2)
        return value

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE_SECONDS)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, kind, *exception):
        self.kill()
        if kind:
            print(f"{self.log_path}:\n{self.log()[-6000:]}")
