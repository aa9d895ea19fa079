"""The line protocol of README.md, for the drivers in Python."""

import sys
import threading


def say(*words):
    print(*words, flush=True)


def value_of(key):
    return b'{"key":"%s"}' % key.encode()


def isolation_setting(name, level):
    return {} if level == "default" else {name: level}


class Member:
    """Reports what a consumer sees, and says when it has to leave."""

    def __init__(self):
        self.owned = None
        self.waiter = threading.Thread(target=sys.stdin.readline, daemon=True)
        self.waiter.start()

    def stays(self):
        return self.waiter.is_alive()

    def owns(self, assignment):
        owned = sorted(each.partition for each in assignment)
        if owned != self.owned:
            self.owned = owned
            say("owns", *owned)

    def read(self, partition, offset, key, value):
        say("record", partition, offset, key.decode(), "null" if value is None else value.decode())


def serve(driver, finish=lambda answer: answer):
    """A command is a method of the driver. `finish` makes its result a list of words, or None."""
    while line := sys.stdin.readline():
        command, *arguments = line.split()
        say("ok", *finish(getattr(driver, command)(*arguments)) or [])
