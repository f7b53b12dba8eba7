"""Headless Chromium, in which a page may load only itself and its own server's answers."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = (
    os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
)
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 390, "height": 800}
AT_REST = ".map[aria-busy=false]"


@contextmanager
def chromium():
    closed = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=closed)
        yield browser
        browser.close()


@contextmanager
def opened(browser, url, size=DESKTOP, **options):
    """The page once its map is drawn. Any error, dialog or other request fails the block."""
    faults, own = [], (url.partition("#")[0], "blob:")
    with browser.new_page(viewport=size, **options) as page:
        page.set_default_timeout(120_000)
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked))
        page.goto(url)
        page.wait_for_selector(AT_REST)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
    assert faults == [], faults


def pixels(page, kind, canvas):
    """Where a canvas has one of the style sheet's colours, or any, as x and y on the page."""
    page.wait_for_selector(AT_REST)
    return page.evaluate(
        """([kind, number]) => {
          const canvas = document.querySelectorAll("canvas")[number], {width, height} = canvas;
          const {data} = canvas.getContext("2d").getImageData(0, 0, width, height);
          const wanted = kind ? colour(kind).match(/\\w\\w/g).map(hex => parseInt(hex, 16)) : [];
          const found = [], isNear = (value, i) => Math.abs(value - data[i]) < 9;
          const {left, top} = canvas.getBoundingClientRect();
          for (let i = 0; i < data.length; i += 4)
            if (data[i + 3] > 150 && wanted.every((value, part) => isNear(value, i + part)))
              found.push([left + i / 4 % width, top + Math.floor(i / 4 / width)]);
          return found;
        }""",
        [kind, canvas],
    )
