"""The report on the largest map: its size, and its frames while it is dragged in Chromium."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.figures import DATA, ROOT, record
from trodden.maps import open_map
from trodden_server.report import report_page

MAP, MODE = DATA / "maps" / "beijing-region.osm.pbf", "foot"
WATCH_FRAMES = """() => {
  window.frames_ms = [];
  const note = time => { frames_ms.push(time); requestAnimationFrame(note); };
  requestAnimationFrame(note);
}"""


def main():
    sys.path.append(str(ROOT / "tests"))
    from support.browser import AT_REST, chromium, opened
    from support.chosen_runs import run_on

    run, gaps_ms = run_on(open_map(MAP, MODE)), []
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        size = (file := Path(folder) / "report.html").write_bytes(report_page(run).encode())
        began = time.perf_counter()
        with opened(browser, file.as_uri()) as page:
            opening_s = time.perf_counter() - began
            page.evaluate(WATCH_FRAMES)
            for _ in range(6):
                page.evaluate("frames_ms.length = 0")
                page.mouse.move(600, 600)
                page.mouse.down()
                for corner in ((700, 650), (500, 650), (600, 600)):
                    page.mouse.move(*corner, steps=20)
                gaps_ms += np.diff(page.evaluate("frames_ms")).tolist()
                page.mouse.up()
                page.keyboard.press("+")
                page.wait_for_selector(AT_REST)
    about = f"the Beijing region on {MODE}, {len(run.costs.edge_s):,} edges"
    record("largest_report_mb", size / 1e6, f"report.html for {about}, all of them drawn.")
    record(
        "largest_report_frame_ms",
        np.quantile(gaps_ms, 0.95),
        f"The 95th percentile of {len(gaps_ms)} frames while {about} is dragged at six zooms, "
        f"in headless Chromium with no GPU, where 16.7 ms is every frame. The longest took "
        f"{max(gaps_ms):.0f} ms. It opened and was drawn in {opening_s:.1f} s.",
    )


if __name__ == "__main__":
    main()
