"""Draw the plots of the docs from the figures that the benchmarks recorded."""

import json

import matplotlib.pyplot as plt
from matplotlib.ticker import PercentFormatter

from benchmarks.figures import FIGURES, ROOT

FOLDER = ROOT / "docs" / "plots"
CITIES = {"san_francisco": ("San Francisco", 428), "porto": ("Porto", 284)}
VALUES = {name: figure["value"] for name, figure in json.loads(FIGURES.read_text()).items()}


def line(axes, label, names, **style):
    """`names` gives the figure at each x."""
    axes.plot(
        list(names), [VALUES[name] for name in names.values()], marker="o", label=label, **style
    )


def level(axes, label, name, colour):
    axes.axhline(VALUES[name], label=label, color=colour, linestyle=":")


def finish(axes, title, x_label, ticks, y_label, x_scale="log"):
    axes.set(title=title, xlabel=x_label, ylabel=y_label, xscale=x_scale)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize=8, frameon=False)


def by_epsilon(panels):
    for axes, trust in zip(panels, ("distributed", "local"), strict=True):
        for people in (428, 50, 10):
            names = {each: f"cover_{people}_cabs_epsilon_{each}_{trust}" for each in (0.1, 1, 8)}
            line(axes, f"{people} cabs", names)
        level(axes, "No privacy", "san_francisco_cover_no_privacy", "black")
        level(axes, "OSRM", "san_francisco_osrm_cover", "grey")
        finish(axes, f"San Francisco, {trust} trust", "Epsilon", (0.1, 1, 8), "Cover")


def by_people(panels):
    for axes, city, other in zip(panels, CITIES, reversed(CITIES), strict=True):
        title, everyone = CITIES[city]
        word = {25: 25, 50: 50, 100: 100, 200: 200, everyone: "all"}
        line(axes, "Alone", {count: f"{city}_cover_{word[count]}_cabs" for count in word})
        names = {
            count: f"{city}_cover_{word[count]}_cabs_from_{other}" for count in (25, 100, everyone)
        }
        line(axes, f"Started from {CITIES[other][0]}", names)
        level(axes, "OSRM", f"{city}_osrm_cover", "grey")
        finish(axes, f"{title}, epsilon 1", "Cabs", list(word), "Cover")


def by_gps(panels):
    sweeps = (
        ("noise_{}m", (5, 15, 30, 60), "GPS noise (m)", "A fix every 15 s"),
        ("interval_{}s", (5, 15, 60, 120), "Seconds between fixes", "15 m of noise"),
    )
    for axes, (point, ticks, x_label, title) in zip(panels, sweeps, strict=True):
        for learner, label in (("trodden", "Mirror score"), ("matched", "Map-match, then learn")):
            line(axes, label, {tick: f"gps_{point.format(tick)}_{learner}" for tick in ticks})
        finish(axes, f"{title}, simulated people", x_label, ticks, "Share of the gap closed")


def by_screens(panels):
    ways = {
        "random": "Random comparisons",
        "active": "Chosen comparisons",
        "rich": "Rich questions",
    }
    ticks = 0, 3, 5, 7, 10, 15, 20
    for axes, (name, title) in zip(
        panels, {"town": "A generated town", "krems": "Krems"}.items(), strict=True
    ):
        for way, label in ways.items():
            line(axes, label, {tick: f"regret_{name}_{way}_{tick}" for tick in ticks})
        level(axes, "20 random comparisons", f"regret_{name}_random_20", "grey")
        finish(axes, f"{title}, simulated people", "Screens", ticks, "Route regret", "linear")
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1))


if __name__ == "__main__":
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "trodden"})
    FOLDER.mkdir(exist_ok=True)
    for draw in (by_epsilon, by_people, by_gps, by_screens):
        figure, panels = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
        draw(panels)
        figure.savefig(FOLDER / f"{draw.__name__}.svg", metadata={"Date": None, "Creator": None})
