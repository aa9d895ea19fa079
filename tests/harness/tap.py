"""A relay in front of a broker, which shows what any client asks for.

with Tap(server) as tap:
    consume(tap, "orders")
    tap.apis, tap.fetches
"""

import contextlib
import socket
import struct
import threading

from harness.wire import frame, message_class

FETCH, JOIN_GROUP, API_VERSIONS, CONSUMER_GROUP_HEARTBEAT = 1, 11, 18, 68


def _endpoint(host, port):
    """As every response names a broker: the host's bytes, then the port."""
    return host.encode() + struct.pack(">i", port)


def _relay(source, target, change):
    with contextlib.suppress(OSError), source.makefile("rb") as stream:
        while size := int.from_bytes(stream.read(4), "big"):
            if len(body := stream.read(size)) < size:
                break
            target.sendall(frame(change(body)))
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


class Tap:
    """`kafka` is its address. `apis` is the set of API keys that were called. `fetches` has an
    item for each Fetch request: the offsets that it names, by partition.
    """

    def __init__(self, server):
        host, port = server.kafka.split(":")
        self.broker = (host, int(port))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.kafka = "{}:{}".format(*self.listener.getsockname())
        self.apis, self.fetches = set(), []
        self.swap = _endpoint(*self.broker), _endpoint(*self.listener.getsockname())

    def _note(self, body):
        key, version = struct.unpack_from(">hh", body)
        self.apis.add(key)
        if key == FETCH:
            request = message_class("FetchRequest").decode(body, version=version, header=True)
            partitions = [each for topic in request.topics for each in topic.partitions]
            self.fetches.append({each.partition: each.fetch_offset for each in partitions})
        return body

    def _serve(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection(self.broker) as broker:
            for each in (client, broker):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            requests = threading.Thread(target=_relay, args=(client, broker, self._note))
            requests.start()
            _relay(broker, client, lambda body: body.replace(*self.swap))
            requests.join()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def positions(self):
        """The offset that was last asked for, by partition."""
        return {p: offset for fetch in list(self.fetches) for p, offset in fetch.items()}

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
