"""One message to 3 device processes and back: our link against stock Flower's."""

import time
from statistics import median

from flwr.app import Message

from benchmarks.figures import record
from benchmarks.peers.stock_flower import exchange_seconds
from benchmarks.scale.link_devices import connected, echo_app
from trodden.federated.messages import content, fields_of

PAYLOAD = bytes(1000)


def our_seconds(repeats=50):
    seconds = []
    with connected(3, 3, echo_app) as (_, grid):
        for _ in range(repeats + 1):
            messages = [Message(content(x=PAYLOAD), n, "train.update") for n in grid.get_node_ids()]
            began = time.perf_counter()
            replies = grid.send_and_receive(messages, timeout=60)
            seconds.append(time.perf_counter() - began)
            assert [fields_of(reply, "x") for reply in replies] == [[PAYLOAD]] * 3
    return seconds[1:]


if __name__ == "__main__":
    ours, stock = median(our_seconds()), median(exchange_seconds())
    record(
        "exchange_vs_flower",
        stock / ours,
        "Median wall time of one send_and_receive of 1,000 bytes to 3 echoing device processes, "
        f"on loopback with TLS and node authentication: {1000 * ours:.1f} ms, against {stock:.2f} "
        "s with "
        "a stock SuperLink and SuperNodes, which poll and start a process for each message.",
    )
