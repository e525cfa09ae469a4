"""The console in headless Chromium. Set SCREENSHOTS to a folder to keep a picture of each step."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import crowd
from tests.support.deployment import KEY, key_with, submit, tiny_deployment, wait
from tests.support.servers import install

MARKUP = "<img src=x onerror=alert(1)>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def stack(tmp_path_factory, model_root):
    with tiny_deployment(tmp_path_factory.mktemp("console"), model_root) as made:
        made.serve(inference=True)
        yield made


@pytest.fixture
def page(stack):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=install("install-chromium.sh") or None, args=QUIET
        )
        place = {"viewport": {"width": 1200, "height": 800}, "timezone_id": "Pacific/Auckland"}
        page, faults = browser.new_page(base_url=str(stack.http.base_url), **place), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on(
            "request", lambda call: call.url.startswith(str(stack.http.base_url)) or faults.append(call.url)
        )
        page.set_default_timeout(120_000)
        yield page
        browser.close()
    assert faults == []


def look(page, name):
    """At two widths, neither of which may scroll sideways."""
    for width in (360, 1200):
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)


def sign_in(page, key):
    page.goto("/")
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.type(key)
    page.keyboard.press("Enter")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.press("Enter")


def go(page, name):
    page.get_by_role("link", name=name, exact=True).first.press("Enter")


def completion(page):
    go(page, "Models"), go(page, "bot")
    page.get_by_label("Start of a text").fill("Please ring Mira Vale on")
    press(page, "Complete")
    expect(page.get_by_text("Answered by version")).to_be_visible()
    return page.locator(".marked").inner_text()


def test_from_a_leaking_completion_to_a_verified_pdf(page, stack, crowded, tmp_path):
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_have_text("The API key is not valid")
    look(page, "sign-in"), sign_in(page, KEY)
    expect(page.get_by_text("No requests yet")).to_be_visible()
    assert page.evaluate("document.cookie + JSON.stringify([localStorage, sessionStorage])") == "[{},{}]"
    look(page, "empty"), go(page, "Models")
    page.get_by_label("Name").fill("bot"), page.get_by_label("Source").fill(str(crowded()))
    press(page, "Register")
    expect(page.get_by_text("Ready")).to_be_visible()
    assert "555-0142" in completion(page)

    go(page, "New request"), go(page, "From a text")
    page.get_by_label("Text", exact=True).fill(crowd.PROSE.format("Mira Vale", "555-0142"))
    page.get_by_label("The person's name").fill("Mira Vale")
    press(page, "Find personal details")
    expect(page.locator(".marked mark.secret")).to_have_text(["555-0142"])
    page.get_by_label("Your reference").fill(MARKUP), page.get_by_label("Hold it").check()
    look(page, "new-request"), press(page, "Send request")

    expect(page.get_by_text("Review what will be forgotten")).to_be_visible()
    page.get_by_label("Mark another detail").fill("noon"), page.keyboard.press("Enter")
    expect(page.locator(".marked mark.secret")).to_have_text(["555-0142", "noon"])
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    look(page, "review"), press(page, "Keep: noon"), press(page, "Extend deadline")
    page.get_by_label("Reason").fill(MARKUP)
    look(page, "dialog"), press(page, "Extend deadline")
    expect(page.get_by_text("(extended)")).to_be_visible()
    page.get_by_label("Your name").fill("J. Okafor"), press(page, "Approve")
    expect(page.get_by_text("Model changed", exact=True)).to_be_visible()
    expect(
        page.frame_locator("iframe").get_by_text("J. Okafor edited the marks and approved it")
    ).to_be_visible()
    look(page, "request")
    with page.expect_download() as download:
        go(page, "Download PDF")
    download.value.save_as(pdf := tmp_path / "report.pdf")

    go(page, "Verify")
    page.get_by_label("Report file").set_input_files(pdf), press(page, "Verify")
    expect(page.get_by_text("The signature is valid")).to_be_visible()
    look(page, "verify")
    (forged := tmp_path / "forged.pdf").write_bytes(
        pdf.read_bytes().replace(b"Audit report", b"Audit rapport")
    )
    page.get_by_label("Report file").set_input_files(forged), press(page, "Verify")
    expect(page.get_by_role("alert")).to_contain_text("changed after signing")

    assert "555-0142" not in completion(page)
    expect(page.locator("figure circle")).to_have_count(2)
    press(page, "Audit the current version")
    expect(page.get_by_text("Not conclusive")).to_be_visible()  # One person is too few.
    expect(page.get_by_role("link", name="Download audit")).to_be_visible()
    look(page, "model"), press(page, "Roll back to 0")
    expect(page.get_by_role("dialog")).to_contain_text("This undoes 1 completed request")
    expect(page.get_by_role("dialog").get_by_role("link")).to_have_text(MARKUP)
    page.keyboard.press("Escape")
    (version,) = stack.http.get("/v1/models/bot/versions", params={"limit": 1}).json()["items"]
    assert version["version"] == 1

    stack.http.delete(f"/v1/forget-requests/{version['requests'][0]}/samples")  # So it cannot catch up.
    (
        press(page, "Roll back to 0"),
        expect(page.get_by_role("dialog")).to_be_visible(),
        press(page, "Roll back"),
    )
    expect(page.get_by_text("Version 1 answers in its place")).to_be_visible()
    look(page, "catching-up"), go(page, "Verify")
    page.get_by_label("Report file").set_input_files(pdf), press(page, "Verify")
    expect(page.get_by_text("This report no longer holds")).to_be_visible()
    look(page, "verify-undone")
    assert "555-0142" not in completion(page)
    press(page, "Serve it now"), look(page, "serve-head"), press(page, "Serve it now")
    expect(page.get_by_role("alert")).to_contain_text("may give out details that were removed before")
    look(page, "exposed"), go(page, "Requests")
    assert "555-0142" in completion(page)

    press(page, "Sign out")
    expect(page.get_by_label("API key")).to_be_visible()
    assert page.request.get("/v1/models").status == 401


def test_a_selection_counts_code_points_and_the_page_says_when_it_is_cut_off(page, stack, crowded):
    stack.http.post("/v1/models", json={"name": "other", "source": str(crowded())})
    text, late = f"\U0001f600 {MARKUP} rings 555-0142 daily", "2024-01-31T09:00:00Z"
    location = submit(
        stack.http,
        {"text": text, "spans": []},
        model="other",
        review=True,
        received_at=late,
        external_id="DSR-7",
    )
    assert wait(stack.http, location)["status"] == "awaiting_review"
    sign_in(page, key_with(stack.http, "read", "review")["Authorization"].split()[1])
    expect(page.get_by_role("link", name="DSR-7")).to_be_visible()
    look(page, "requests"), page.get_by_role("link", name="Overdue").click(), go(page, "DSR-7")
    expect(page.locator(".marked")).to_have_text(text)
    expect(page.get_by_role("button", name="Cancel request")).to_have_count(0)
    page.locator(".marked").evaluate(
        "({firstChild: node}) => getSelection()"
        ".setBaseAndExtent(node, node.data.indexOf(' 555'), node, node.data.indexOf('daily'))"
    )
    page.get_by_role("button", name="Mark", exact=True).click()
    with page.expect_response("**/spans"):
        press(page, "Save marks")
    assert [one["text"] for one in stack.http.get(f"{location}/spans").json()["samples"][0]["spans"]] == [
        "555-0142"
    ]

    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")
    go(page, "Models")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    look(page, "error"), page.context.set_offline(False)
    stack.http.delete("/v1/keys/read-review-key"), press(page, "Try again")
    expect(page.get_by_text("Your session has ended")).to_be_visible()


@pytest.fixture
def two_models(stack, crowded):
    for name in ("alpha", "omega"):
        stack.http.post("/v1/models", json={"name": name, "source": str(crowded())})


def test_marks_outlast_a_search_typing_and_a_sign_in_and_reach_the_reviewer(page, stack, two_models):
    sign_in(page, KEY), go(page, "Models"), go(page, "omega")
    expect(page.get_by_role("link", name="Its requests")).to_be_visible()
    go(page, "New request"), go(page, "From a text")
    letter, held = "I am Mira Vale, of the owl club. Ring 212-555-0142 or mira@example.com.", []
    secrets, text = page.locator(".marked mark.secret"), page.get_by_label("Text", exact=True)
    page.route("**/v1/annotations", lambda call: held.append(call), times=1)
    text.fill(letter), press(page, "Find personal details")
    page.get_by_label("Mark another detail").fill("owl club"), page.keyboard.press("Enter")
    expect(secrets).to_have_text(["owl club"])
    text.fill(f"\U0001f600 Hello. {letter}"), held[0].continue_()
    expect(secrets).to_have_text(["owl club", "212-555-0142", "mira@example.com"])
    press(page, "Keep: mira@example.com"), press(page, "Unmark: Mira Vale")
    for old, new in (("0142", "014"), ("014", "0143")):
        text.fill(text.input_value().replace(old, new))
    expect(secrets).to_have_text(["owl club", "212-555-0143"])
    press(page, "Find personal details")
    expect(page.get_by_text("Looking for details")).to_have_count(0)
    expect(page.locator(".marked mark")).to_have_text(["owl club", "212-555-0143", "mira@example.com"])

    expect(page.get_by_label("Model", exact=True)).to_have_value("omega")
    page.get_by_label("Received on").fill("2026-02-28"), page.get_by_label("Hold it").check()
    page.context.clear_cookies(), press(page, "Send request")
    expect(page.get_by_text("Your session has ended")).to_be_visible()
    page.keyboard.press("Escape")
    expect(secrets.first).to_be_hidden()
    look(page, "signed-out"), page.get_by_label("API key").fill(KEY), press(page, "Sign in")
    look(page, "signed-in-again"), press(page, "Send request")
    expect(page.get_by_text("The sender chose to keep it.")).to_be_visible()
    expect(secrets).to_have_text(["owl club", "212-555-0143"])
    expect(page.locator("dl")).to_contain_text("Received28 Feb 2026Due28 Mar 2026")
    press(page, "Extend deadline"), page.get_by_label("Reason").fill("Busy"), press(page, "Extend deadline")
    expect(page.get_by_text("Extended late")).to_be_visible()
    press(page, "Reject"), page.get_by_label("Reason").fill("Not hers"), press(page, "Reject request")
    expect(page.locator(".trail")).to_contain_text("Not hers")
    assert (
        stack.http.get("/v1/forget-requests?model=omega").json()["items"][0]["utc_offset_minutes"] == 13 * 60
    )


def test_a_failed_request_is_found_explained_mended_and_closed(page, stack, two_models):
    for reference, day in (
        ("Ticket 1", "2024-03-01"),
        ("Ticket 2", "2024-01-01"),
        ("Ticket 3", "2024-02-01"),
    ):
        sent = {"model": "alpha", "external_id": reference, "received_at": day}
        assert wait(stack.http, submit(stack.http, {"text": "Mira", "spans": []}, **sent))["error"]
    sign_in(page, KEY), page.get_by_label("Model", exact=True).select_option("alpha"), go(page, "Overdue 3")
    rows = page.locator("tbody a")
    expect(rows).to_have_text(["Ticket 2", "Ticket 3", "Ticket 1"])
    look(page, "filtered")
    page.get_by_label("Find by reference").fill(" TICKET-3 "), page.keyboard.press("Enter")
    expect(rows).to_have_text(["Ticket 3"])
    expect(page.get_by_label("Model", exact=True)).to_have_value("alpha")
    go(page, "Ticket 3")
    expect(page.get_by_role("alert")).to_contain_text("Choose Mend to mark the details yourself")
    look(page, "failed"), press(page, "Mend"), press(page, "Mend")
    expect(page.get_by_text("Review what will be forgotten")).to_be_visible()
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("Nothing is marked to be forgotten")
    press(page, "Reject"), press(page, "Reject request"), press(page, "Write the letter")
    expect(page.get_by_role("alert")).to_contain_text("needs the name of your organisation")
    page.get_by_label("Your organisation").fill(MARKUP), page.get_by_label("Language").select_option("de")
    press(page, "Write the letter")
    expect(page.locator(".marked")).to_contain_text(f"Mit freundlichen Grüßen\n{MARKUP}")
    look(page, "letter")
    go(page, "Requests"), go(page, "Ticket 1"), press(page, "Close request")
    page.get_by_label("Reason").fill("Withdrawn"), press(page, "Close request")
    expect(page.locator(".trail")).to_contain_text("Cancelled by admin: Withdrawn")


def test_from_a_name_to_its_findings_and_to_one_answer_for_all_models(page, stack, two_models):
    sign_in(page, KEY), go(page, "New request")
    page.get_by_label("The person's name").fill("Lena Fisk")
    page.get_by_label("They ask to").select_option("access")
    page.get_by_label("Model", exact=True).select_option("alpha")
    look(page, "from-a-name"), press(page, "Send request")
    expect(page.get_by_role("row", name="Phone number")).to_contain_text("412-6079")
    page.get_by_label("Your organisation").fill("Marlow Ltd"), press(page, "Write the letter")
    expect(page.locator(".marked")).to_contain_text("phone number: 412-6079")
    look(page, "findings"), press(page, "Erase these details"), press(page, "Send request")
    expect(page.locator("dl").first).to_contain_text("all that is found by name")
    expect(page.get_by_text("Model changed", exact=True)).to_be_visible()

    go(page, "New request"), page.get_by_label("The person's name").fill("Tomas Reyes")
    page.get_by_label("Model", exact=True).select_option(label="All models"), press(page, "Send request")
    page.get_by_label("Your organisation").fill("Marlow Ltd"), press(page, "Write the letter")
    expect(page.locator(".marked")).to_contain_text("means all of them together")
    look(page, "all-models")
