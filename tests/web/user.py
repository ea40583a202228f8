"""What a user does on the page."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
narrow = pytest.mark.parametrize("page", [360], indirect=True)
at_both_widths = pytest.mark.parametrize("page", [1200, 360], indirect=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, name):
    return page.get_by_role("form").get_by_label(name, exact=True)


def message_box(page):
    return page.get_by_role("textbox", name="Message", exact=True)


def say(page, text):
    expect(page.locator("#transcript.loaded")).to_be_attached()
    expect(button(page, "Send")).to_be_visible()
    message_box(page).fill(text)
    page.keyboard.press("Enter")


def open_panel(page):
    expect(page.locator("#plugins .tool").first).to_be_attached()
    if page.locator("aside").is_hidden():
        button(page, "Show plugins and conversations").click()


def search(page, query):
    """The names of the tools that are found."""
    open_panel(page)
    page.get_by_label("Find a tool").fill(query)
    return page.locator("#found .name")


def pick(page, tool):
    search(page, tool).get_by_text(tool, exact=True).click()
    expect(page.get_by_role("form", name=f"Call {tool}", exact=True)).to_be_visible()


def fill(page, **values):
    for name, value in values.items():
        if field(page, name).is_hidden():
            page.get_by_role("form").get_by_text("optional field").first.click()
        field(page, name).fill(value)


def review_and_approve(page):
    button(page, "Review the request").click()
    button(page, "Approve").click()


def states(page):
    return page.locator(".state")


def texts(todo):
    return [item["text"] for item in todo.functions.getTodos()]
