"""A real `trodden ask`, over HTTP and in Chromium."""

import os
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest

from support.browser import CHROMIUM, DESKTOP, PHONE, chromium, opened, pixels
from support.chosen_runs import run_on
from support.question_service import asking
from trodden_client.own_folder import OwnFolder
from trodden_client.personal.tastes.answers import AnswerFile, is_shared

in_chromium = pytest.mark.skipif(
    not (CHROMIUM or os.environ.get("CI")), reason="install Chromium, or set CHROMIUM to its path"
)
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def marked_run(run, tmp_path_factory):
    """Every label of its profile, and every name on its map, is markup."""
    profile, roads = run.model.profile, run.map.roads
    marked = {
        kind: {
            name: each.model_copy(update={"label": MARKUP})
            for name, each in getattr(profile, kind).items()
        }
        for kind in ("edge_features", "turn_features")
    }
    profile = profile.model_copy(update=marked)
    roads = replace(
        roads, profile=profile, names=[name and f"</script>{MARKUP}" for name in roads.names]
    )
    run_on(replace(run.map, roads=roads), run.model.weights).save(
        folder := tmp_path_factory.mktemp("marked") / "run"
    )
    return folder


@pytest.fixture(scope="module")
def served(marked_run, tmp_path_factory):
    own = OwnFolder.open(tmp_path_factory.mktemp("asked") / "home", create=True)
    with asking(marked_run, own.folder) as service:
        yield service, own


@pytest.fixture
def service(served):
    served[1].forget()
    return served[0]


@pytest.fixture
def own(served):
    return served[1]


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def test_only_the_page_itself_can_read_or_change_anything(service, own):
    get, port = service.client.get, urlsplit(service.url).port
    answer = {"version": service.send("state")["version"], "answer": "a"}
    rebound = {"host": f"example.org:{port}", "origin": f"http://example.org:{port}"}
    others = ("https://example.org", "null", f"http://127.0.0.1:{port - 1}")
    for headers in ({}, rebound, *({"origin": origin} for origin in others)):
        for action in ("state", "answer", "share"):
            refusal = service.post(action, headers, **answer, is_shared=True)
            assert (refusal.status_code, list(refusal.json())) == (403, ["problem"])
    stranger = service._replace(url=f"{service.origin}/{'x' * 32}/")
    assert stranger.post("answer", **answer).status_code == 403
    for url in (stranger.url, f"{service.origin}/%C3%A9/"):
        assert get(url).status_code == 403
    assert get(service.origin).status_code == 404
    for headers in ({"host": rebound["host"]}, {"sec-fetch-dest": "iframe"}):
        assert get(service.url, headers=headers).status_code == 403
    assert get(service.url + "state").status_code == 405
    assert not own.answers.exists()
    headers = get(service.url).raise_for_status().headers
    assert (headers["content-security-policy"], headers["cache-control"]) == (
        "frame-ancestors 'none'",
        "no-store",
    )
    assert service.send("answer", **answer)["count"] == 1


def test_a_bad_request_is_refused_and_changes_nothing(service, own):
    version, headers = service.send("state")["version"], {"origin": service.origin}
    for body, status in (
        (b"[", 400),
        (b'{"version": 1}', 400),
        (b" " * 3000, 413),
        (iter([b"{}"]), 413),
    ):
        sent = service.client.post(service.url + "answer", content=body, headers=headers)
        assert sent.status_code == status
    assert service.post("answer", version=version, answer="c").status_code == 400
    assert service.post("undo", version=version).status_code == 400
    assert not own.answers.exists()


def test_a_second_tab_or_a_forgotten_page_cannot_answer_an_old_question(service, own):
    first = service.send("state")
    second = service.send("answer", version=first["version"], answer="a")
    again = service.send("answer", version=first["version"], answer="b")
    assert (again["count"], "not kept" in again["problem"]) == (1, True)
    service.send("share", is_shared=True)
    own.forget()
    after = service.send("answer", version=second["version"], answer="skip")
    assert (after["count"], after["is_shared"], own.answers.exists()) == (0, False, False)


def press(page, key, count):
    page.keyboard.press(key)
    page.wait_for_selector(f"#count:text-matches('^{count} answer')")


@in_chromium
@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_page_works_by_keyboard_alone(browser, service, own, size):
    with opened(browser, service.url, size) as page:
        page.wait_for_selector("#options button")
        first, frame = page.inner_text("#differences"), page.locator(".map").bounding_box()
        assert MARKUP in first
        for kind in ("shortest", "starting"):
            assert len(pixels(page, kind, 1)) > 100
        last = page.locator("#options button").last.bounding_box()
        assert (last["y"] + last["height"] <= size["height"], last["height"] >= 44) == (True, True)
        assert frame["width"] > 300

        page.keyboard.press("Tab")
        page.keyboard.press("Tab")
        press(page, "Enter", 1)
        press(page, "u", 0)
        assert page.inner_text("#differences") == first
        press(page, "s", 1)
        press(page, "3", 2)
        assert [
            reply.answer
            for topic in AnswerFile(own, "car").read().topics
            for reply in topic.replies
        ] == ["skip", "same"]
        count = 2
        while "What decided it?" not in page.inner_text("#prompt"):
            press(page, "2" if count % 2 else "1", count := count + 1)
            assert count < 40
        press(page, "1", count + 1)
        assert AnswerFile(own, "car").read().topics[-1].replies[-1].about == "reason"

        assert not is_shared(own)
        while page.evaluate("document.activeElement.id") != "share":
            page.keyboard.press("Tab")
        with page.expect_response(service.url + "share"):
            page.keyboard.press("Space")
        assert is_shared(own)


@in_chromium
def test_another_site_that_knows_the_address_can_neither_post_nor_frame(browser, service, own):
    class Other(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()
            self.wfile.write(f'<iframe src="{service.url}"></iframe>'.encode())

    with HTTPServer(("127.0.0.1", 0), Other) as other, browser.new_page() as page:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        assert page.frames[1].locator("#prompt").count() == 0
        page.evaluate(
            "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(() => {})",
            [service.url + "share", '{"version": "", "is_shared": true}'],
        )
        other.shutdown()
    assert not is_shared(own)


@in_chromium
def test_answers_outlast_a_killed_process(browser, marked_run, tmp_path):
    with asking(marked_run, tmp_path / "home") as first:
        state = first.send("state")
        for _ in range(9):
            answer = state["question"]["options"][0]["answer"]
            state = first.send("answer", version=state["version"], answer=answer)
    with asking(marked_run, tmp_path / "home") as second, opened(browser, second.url) as page:
        page.wait_for_selector("#count:text('9 answers')")
        assert page.locator("#learned li").all_inner_texts() == state["learned"]
        assert urlsplit(second.url).path != urlsplit(first.url).path
        press(page, "u", 8)
