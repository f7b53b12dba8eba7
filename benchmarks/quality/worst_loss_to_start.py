"""Privacy should never make routes worse than not learning at all."""

from itertools import product

from benchmarks.figures import record
from benchmarks.quality.taxis import City

PEOPLE, EPSILONS, TRUSTS = (10, 50, 428), (0.1, 1, 8), ("distributed", "local")

if __name__ == "__main__":
    city, losses = City("san-francisco"), {}
    for people, epsilon, trust in product(PEOPLE, EPSILONS, TRUSTS):
        cover = city.cover(city.train(people, epsilon=epsilon, trust=trust))
        case = f"{people} San Francisco cabs at epsilon {epsilon} with {trust} trust"
        losses[case] = city.starting_cover - cover
        record(f"cover_{people}_cabs_epsilon_{epsilon}_{trust}", cover, f"One run on {case}.")
    worst = max(losses, key=losses.get)
    record(
        "worst_loss_to_start",
        losses[worst],
        f"The starting profile's cover on the test cabs ({city.starting_cover:.4f}) less the "
        f"learned, at its highest over {PEOPLE} cabs, epsilon {EPSILONS} and both trust modes. "
        f"One run each; the worst is {worst}.",
    )
