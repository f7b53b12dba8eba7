"""The README's picture, from a San Francisco run: its report's map beside its service's page."""

import io
import sys
from pathlib import Path

from PIL import Image

from benchmarks.figures import ROOT

HEIGHT, MAP_WIDTH, PAGE_WIDTH = 600, 520, 940
# In shares of the map's width and height.
CLICKS = (0.36, 0.42), (0.68, 0.16)


def main(run):
    sys.path.append(str(ROOT / "tests"))
    from support.browser import AT_REST, chromium, opened
    from support.route_service import serving

    with chromium() as browser, serving(run) as service:
        size = {"width": 800, "height": round(HEIGHT / 0.72)}
        with opened(browser, (run / "report.html").resolve().as_uri(), size) as page:
            page.get_by_label("Preference", exact=True).check()
            for key in ("ArrowUp", "+"):
                page.locator(".map").press(key)
            page.locator(".map").evaluate(f"map => map.style.width = '{MAP_WIDTH}px'")
            page.locator(".map").press("ArrowRight")
            page.locator(".map").press("ArrowRight")
            page.wait_for_selector(AT_REST)
            left = page.locator(".map").screenshot()
        with opened(browser, f"{service.url}/", {"width": PAGE_WIDTH, "height": HEIGHT}) as page:
            box = page.locator(".map").bounding_box()
            for across, down in CLICKS:
                page.mouse.click(box["x"] + across * box["width"], box["y"] + down * box["height"])
            page.wait_for_selector("#routes tr")
            for key in ("ArrowUp", "+", "ArrowUp"):
                page.locator(".map").press(key)
            page.locator(".map").blur()
            page.wait_for_selector(AT_REST)
            right = page.screenshot()
    picture = Image.new("RGB", (MAP_WIDTH + PAGE_WIDTH, HEIGHT))
    for shot, x in ((left, 0), (right, MAP_WIDTH)):
        picture.paste(Image.open(io.BytesIO(shot)), (x, 0))
    small = picture.quantize(256, Image.Quantize.FASTOCTREE)
    small.save(ROOT / "docs" / "plots" / "san_francisco.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
