"""Starts Tarn, streams orders in with a Kafka client, and queries them with PyIceberg.

Run it with `make demo`. Neither client knows anything about Tarn but its address.
"""

import json
import os
import random
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow
from confluent_kafka import Producer
from pyiceberg.catalog import Catalog, load_catalog

TARN = os.environ.get("TARN_BINARY", str(Path(__file__).resolve().parents[1] / "build" / "tarn"))
TOPIC = "shop.orders"
ROUNDS = 4
ORDERS_PER_ROUND = 5000
CITIES = ["Oslo", "Lima", "Kyoto", "Nairobi", "Porto"]
MENU = {"tea": 3.5, "coffee": 4.25, "bun": 2.75, "soup": 7.9}

Order = dict[str, Any]


@dataclass
class Server:
    process: subprocess.Popen[str]
    kafka: str
    url: str

    def command(self, *arguments: str) -> str:
        line = [TARN, *arguments, "--server", self.url]
        return subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True).stdout


def address(port: int) -> str:
    """That port if it is free, or else port 0, which lets Tarn pick one."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        port = 0
    return f"127.0.0.1:{port}"


@contextmanager
def serve(folder: Path) -> Iterator[Server]:
    flags = ["--data", str(folder / "data"), "--kafka", address(9092), "--http", address(8181)]
    log = folder / "server.log"
    with log.open("w") as log_file:
        process = subprocess.Popen(
            [TARN, "serve", *flags], stdout=subprocess.PIPE, stderr=log_file, text=True
        )
    try:
        assert process.stdout
        ready = process.stdout.readline()
        if ready.startswith("tarn ready"):
            print(ready)
            addresses = dict(word.split("=") for word in ready.split()[2:])
            yield Server(process, addresses["kafka"], f"http://{addresses['http']}")
    finally:
        process.terminate()
        if process.wait() != 0:
            sys.exit(f"demo: Tarn ended with status {process.returncode}:\n{log.read_text()}")


def new_order(number: int) -> Order:
    item, price = random.choice(list(MENU.items()))
    customer = {"id": random.randrange(1000), "city": random.choice(CITIES)}
    return {"id": number, "item": item, "price": price, "customer": customer}


def send(producer: Producer, orders: list[Order]) -> None:
    for order in orders:
        producer.produce(TOPIC, json.dumps(order).encode(), key=str(order["customer"]["id"]))
    if producer.flush(30) != 0:
        sys.exit("demo: Tarn did not acknowledge every order")


def query(catalog: Catalog, sent: list[Order]) -> pyarrow.Table:
    """The whole table, which must hold exactly the orders that were sent."""
    table = catalog.load_table(TOPIC).scan().to_arrow().sort_by("id")
    if table.select(list(sent[0])).to_pylist() != sent:
        sys.exit(f"demo: the table's {len(table)} rows are not the {len(sent)} orders sent")
    return table.flatten()


def show(table: pyarrow.Table) -> None:
    rows = [table.column_names, *(row.values() for row in table.to_pylist())]
    cells = [[f"{v:.2f}" if isinstance(v, float) else str(v) for v in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


def stream_and_query(server: Server) -> None:
    print(server.command("topic", "create", TOPIC, "--partitions", "3"))
    producer = Producer({"bootstrap.servers": server.kafka, "enable.metrics.push": False})
    producer.list_topics(TOPIC, timeout=30)
    catalog = load_catalog("tarn", type="rest", uri=server.url)
    sent: list[Order] = []
    for round_number in range(1, ROUNDS + 1):
        orders = [new_order(len(sent) + n + 1) for n in range(ORDERS_PER_ROUND)]
        send(producer, orders)
        sent += orders
        started = time.monotonic()
        table = query(catalog, sent)
        print(
            f"Sent orders {orders[0]['id']:,} to {orders[-1]['id']:,} through Kafka;"
            f" PyIceberg reads {len(table):,} rows in {time.monotonic() - started:.2f} s."
        )
        if round_number == ROUNDS // 2:
            print(server.command("topic", "flush", TOPIC), end="")

    print(f"\nThe last order sent:\n  {json.dumps(sent[-1])}")
    print(f"\nThe last rows of the table {TOPIC}, which are not in Parquet yet:")
    columns = ["id", "item", "price", "customer.city", "kafka_partition", "kafka_offset"]
    show(table.select(columns).slice(len(table) - 3))
    print("\nSales by city, over hot and cold rows together:")
    sales = table.group_by("customer.city").aggregate([("id", "count"), ("price", "sum")])
    show(sales.rename_columns(["city", "orders", "total"]).sort_by([("total", "descending")]))


def explain(server: Server) -> None:
    tarn = shlex.quote(os.path.relpath(TARN))
    print(f"\nConnect any Kafka client to {server.kafka}, and any Iceberg engine to {server.url}:")
    print(f"  export TARN_URL={server.url}")
    print(f"""  echo '{{"id": 0, "item": "cake", "price": 5.5}}' | {tarn} produce {TOPIC}""")
    print(f"  {tarn} topic describe {TOPIC}")
    print(f"  {tarn} connect pyiceberg {TOPIC} | {shlex.quote(os.path.relpath(sys.executable))}")
    print(f"\nIn DuckDB (`{tarn} connect --help` lists the other engines):")
    for line in server.command("connect", "duckdb", TOPIC).splitlines():
        print(f"  {line}")


def main() -> None:
    # Each of these ends the demo as Ctrl-C does, so that the server and its data go too.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="tarn-demo-") as folder, serve(Path(folder)) as server:
        stream_and_query(server)
        explain(server)
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            print("\nThere is no terminal, so the demo stops here. `tarn serve` starts a server.")
            return
        try:
            print("\nTarn keeps serving. Ctrl-C stops it, and deletes the demo's data.")
            server.process.wait()
        except KeyboardInterrupt:
            print()


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
