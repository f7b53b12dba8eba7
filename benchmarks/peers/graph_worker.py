"""RoutingKit and AequilibraE, timed in the peers' environment, which has nothing of ours.

Takes a job's name, an archive of its arrays and a file for those of its answer.
"""

import sys
import time

import numpy as np


def timed(work, repeats):
    """The least CPU time, and the last result."""
    least_s = np.inf
    for _ in range(repeats):
        began = time.process_time()
        result = work()
        least_s = min(least_s, time.process_time() - began)
    return least_s, result


def routingkit(tail, head, ticks, lat, lon, order, pairs, repeats):
    """Each figure is that of the quicker of its own node order and the one given."""
    import routingkit_cch as kit

    tail, head, ticks, pairs = tail.tolist(), head.tolist(), ticks.tolist(), pairs.tolist()
    own = kit.compute_order_inertial(len(lat), tail, head, lat.tolist(), lon.tolist())

    def with_order(order):
        cch = kit.CCH(order, tail, head, True)
        customize_s, metrics = timed(lambda: [kit.CCHMetric(cch, each) for each in ticks], repeats)
        one_s, _ = timed(lambda: kit.CCHMetric(cch, ticks[0]), repeats)
        query = kit.CCHQuery(metrics[0])

        def ask(source, target):
            result = query.run(source, target)
            return result.distance if result.arc_path else 0

        return customize_s, one_s, *timed(lambda: [ask(*pair) for pair in pairs], repeats)

    *times_s, distances = zip(with_order(own), with_order(order.tolist()), strict=True)
    names = "customize_s", "customize_one_s", "query_s"
    return dict(zip(names, map(min, times_s), strict=True)) | {"ticks": distances[0]}


def aequilibrae(tail, head, cost_s, pairs, routes):
    """Its time and the routes that it found, by link elimination and by link penalties."""
    import pandas as pd
    from aequilibrae.route_choice import RouteChoice
    from aequilibrae.routing import Network

    links = {"a_node": tail + 1, "b_node": head + 1, "direction": 1, "cost": cost_s, "modes": "c"}
    network = Network(pd.DataFrame({"link_id": 1 + np.arange(len(tail)), **links}))
    graph = network.build_graph(
        "c",
        "cost",
        centroids=np.unique(pairs) + 1,
        compact=True,
        remove_dead_ends=True,
        block_centroid_flows=False,
    )

    def search(algorithm, **settings):
        choice = RouteChoice(graph)
        choice.set_cores(1)
        choice.set_choice_set_generation(algorithm, max_routes=int(routes), **settings)
        choice.prepare([tuple(pair) for pair in (pairs + 1).tolist()])
        spent_s, _ = timed(lambda: choice.execute(perform_assignment=False), 1)
        return spent_s, len(choice.get_results())

    spent_s, found = zip(search("bfsle"), search("lp", penalty=1.2), strict=True)
    return {"seconds": spent_s, "found": found}


if __name__ == "__main__":
    job = {"routingkit": routingkit, "aequilibrae": aequilibrae}[sys.argv[1]]
    np.savez(sys.argv[3], **job(**np.load(sys.argv[2])))
