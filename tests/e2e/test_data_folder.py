"""What the server does about a folder that is in use, or damaged."""

from harness.kafka import consume, produce
from harness.server import Server


def test_a_second_server_on_the_same_folder_is_refused(server):
    server.create_topic("events")
    produce(server, "events", [b"before"])
    addresses = ["--kafka", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    second = server.run("serve", "--data", server.data, *addresses, status=1)
    assert f'"{server.data}" is in use by another server' in second.stderr.decode()

    produce(server, "events", [b"after"])
    server.kill()
    server.start()
    assert [record.value for record in consume(server, "events")] == [b"before", b"after"]


def test_a_damaged_wal_stops_the_start_and_is_left_as_it_is(tmp_path):
    server = Server(tmp_path).start()
    server.create_topic("events")
    for value in (b"the first record", b"the second record"):
        produce(server, "events", [value])
    server.kill()
    (segment,) = server.data.rglob("*.wal")

    def overwrite(text):
        with segment.open("r+b") as file:
            file.seek(file.read(4096).lower().index(b"first"))
            file.write(text)

    overwrite(b"FIRST")
    addresses = ["--kafka", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    refusal = server.run("serve", "--data", server.data, *addresses, status=1).stderr.decode()
    assert segment.name in refusal and "damaged" in refusal

    overwrite(b"first")
    with server:
        assert len(consume(server, "events")) == 2
