"""Forms, replies and scripts, on the sample and on servers that misbehave."""

import json
import threading

import pytest

from adapter import ActionPlanner, Plan
from tests.scripted import calls
from tests.servers import Reply
from tests.web.operations import INTEGER, ORDER, TEXT, getting, having, posting
from tests.web.user import (
    at_both_widths,
    button,
    expect,
    field,
    fill,
    narrow,
    pick,
    review_and_approve,
    say,
    states,
    texts,
)

pytestmark = pytest.mark.browser
LONG, EXACT = "9007199254740993123", "0.12345678901234567890123"


def test_without_a_model_a_form_asks_for_what_is_missing(page, host, todo):
    page.goto(host(todo, model=False))
    say(page, "Add a TODO")
    expect(field(page, "text")).to_be_focused()
    page.keyboard.type("Call the")
    page.reload()
    expect(field(page, "text")).to_have_value("Call the")
    fill(page, text="Call the bank")
    page.keyboard.press("Enter")
    button(page, "Approve").click()
    expect(page.locator(".result pre")).to_contain_text('"text": "Call the bank"')
    assert texts(todo) == ["Call the bank"]


def test_a_proposal_names_unused_words_and_keeps_what_was_typed_for_each_choice(page, host, todo, monkeypatch):
    async def aplan(self, intent):
        other = Plan(todo.tools["updateTodo"], {"id": 7})
        return Plan(todo.tools["createTodo"], alternatives=[other], unused=["by <b>Friday</b>"])

    monkeypatch.setattr(ActionPlanner, "aplan", aplan)
    page.goto(host(todo, model=False))
    say(page, "Do it by <b>Friday</b>")
    expect(page.locator(".note")).to_contain_text("These words were not used: “by <b>Friday</b>”")
    fill(page, text="milk")
    page.locator(".choices").get_by_role("button", name="updateTodo").click()
    expect(field(page, "id")).to_have_value("7")
    expect(field(page, "text")).to_have_value("milk")
    pick(page, "deleteTodo")
    pick(page, "updateTodo")
    expect(field(page, "text")).to_have_value("milk")


@at_both_widths
def test_a_form_follows_the_schema_and_comes_back_filled(page, host, describe):
    replies = iter(
        [
            Reply({"message": "Out of stock"}, 409),
            Reply(f'{{"id":{LONG}}}'.encode(), headers={"Content-Type": "application/json"}),
        ]
    )
    api, shop = describe({"/orders": posting("order", ORDER)}, {"/orders": lambda _: next(replies)})
    page.goto(host(shop, model=False))
    pick(page, "order")
    fill(page, id=LONG, price=EXACT, extra='{"a": 1,}')
    expect(field(page, "price")).to_have_attribute("placeholder", "Default: 9.5")
    expect(field(page, "address.city")).to_have_attribute("placeholder", "For example: Oslo")
    fill(page, **{"address.city": "Two\nlines"})
    for name in "Send note as null", "Send coupon as empty", "Add an item to lines", "Add a member to labels":
        button(page, name).click()
    fill(page, **{"lines[0].sku": "007", "Name 1 in labels": "__proto__", "Value 1 in labels": "3"})
    field(page, "lines[0].size").select_option("7")
    field(page, "Type of payment").select_option("object: iban")
    fill(page, **{"payment.iban": "NO93"})
    button(page, "Review the request").click()
    expect(page.locator(".proposal > .fault")).to_contain_text("extra: is not valid JSON")
    fill(page, extra=f"[{LONG}]")
    page.reload()
    button(page, "Review the request").click()
    button(page, "Decline").click()
    review_and_approve(page)
    expect(page.locator(".failed .reason")).to_have_text("Out of stock")
    expect(field(page, "price")).to_have_value(EXACT)
    review_and_approve(page)
    expect(states(page)).to_have_text(["Declined", "Failed", "Done"])
    expect(page.locator(".result pre")).to_contain_text(f'"id": {LONG}')
    expect(page.get_by_role("form")).to_have_count(0)
    sent = {"id": int(LONG), "price": EXACT, "note": None, "coupon": "", "extra": [int(LONG)]}
    sent |= {"address": {"city": "Two\nlines"}, "lines": [{"sku": "007", "size": 7}], "labels": {"__proto__": 3}}
    bodies = [json.loads(seen.body, parse_float=str) for seen in api.seen if seen.path == "/orders"]
    assert bodies == [sent | {"payment": {"iban": "NO93"}}] * 2
    button(page, "Edit as a new call").click()
    expect(field(page, "payment.iban")).to_have_value("NO93")


@narrow
def test_a_write_that_may_have_happened_says_so_and_is_not_offered_again(page, host, server, describe):
    arrived, go_on = threading.Event(), threading.Event()
    routes = {"/lost": lambda _: 1 / 0, "/slow": lambda _: (arrived.set(), go_on.wait(60), {})[2]}
    api, shop = describe({path: posting(path[1:], having(text=TEXT)) for path in routes}, routes)
    server.add(calls(lost={"text": "a"}), calls(slow={"text": "b"}), "I will check.")
    page.goto(host(shop))
    say(page, "Send both")
    button(page, "Approve").click()
    expect(states(page)).to_have_text(["May have happened"])
    button(page, "Approve").click()
    expect(states(page).last).to_have_text("Running…")
    assert arrived.wait(30)
    button(page, "Stop").click()
    expect(states(page)).to_have_text(["May have happened"] * 2)
    go_on.set()
    expect(button(page, "Try again")).to_have_count(0)
    button(page, "Continue").click()
    expect(page.locator(".assistant")).to_have_text("I will check.")
    expect(states(page)).to_have_text(["May have happened"] * 2)
    assert [seen.path for seen in api.seen[1:]] == ["/lost", "/slow"]


def test_a_large_request_and_a_large_reply_stay_readable(page, host, server, describe):
    items = [{"id": int(LONG) + number, "name": f"item {number}", "about": "word " * 60} for number in range(3000)]
    _, shop = describe({"/items": posting("store", having(text=TEXT, n=INTEGER))}, {"/items": items})
    server.add(calls(store={"text": "line\n" * 20_000 + "THE END"}), "Stored.")
    page.goto(host(shop))
    say(page, "Store it")
    expect(button(page, "Approve")).to_be_in_viewport()
    button(page, "Show all of it").click()
    expect(page.locator(".pending pre")).to_contain_text("THE END")
    assert page.locator(".pending").bounding_box()["height"] < 600
    button(page, "Approve").click()
    expect(page.locator(".assistant")).to_have_text("Stored.")
    page.locator(".call summary").click()
    expect(page.locator(".result pre")).to_contain_text(f'"id": {LONG},\n    "name": "item 0"')
    expect(page.locator(".note")).to_contain_text("The first 500,000 of")
    assert page.locator(".call").bounding_box()["height"] < 1100


def test_an_image_is_shown_and_can_be_saved(page, host, describe):
    image = page.screenshot(clip={"x": 0, "y": 0, "width": 7, "height": 5})
    _, shop = describe({"/logo": getting("logo")}, {"/logo": Reply(image, headers={"Content-Type": "image/png"})})
    page.goto(host(shop, model=False))
    pick(page, "logo")
    button(page, "Run").click()
    expect(page.get_by_alt_text("The image in the reply")).to_have_js_property("naturalWidth", 7)
    with page.expect_download() as saved:
        button(page, "Save").click()
    assert (saved.value.suggested_filename, saved.value.path().read_bytes()) == ("image.png", image)


def test_problems_come_with_their_line_and_fix(page, start, tmp_path):
    paths = {"/notes": getting("find", remove={"type": "int"})}
    document = {"openapi": "3.0.1", "info": {"title": "<i>Notes</i>", "version": "1"}, "paths": paths}
    (tmp_path / "notes.json").write_text(text := json.dumps(document, indent=2))
    line = text[: text.index('"int"')].count("\n") + 1
    page.goto(start(tmp_path / "notes.json", "--base-url", "http://127.0.0.1:9", model=False))
    page.get_by_text("1 problem found on import").click()
    expect(page.locator(".problems li").first).to_contain_text(f"notes.json:{line} /paths/~1notes/get")
    expect(page.locator(".problems li").first).to_contain_text("fix: Write 'integer'")
    expect(page.locator("aside i")).to_have_count(0)


SCRIPT = """\
for text in ["milk", "tea", "jam"]:
    createTodo(text=text)  # <b>one</b> each
deleteTodo(id=1)
len(getTodos())"""


@narrow
def test_a_script_pauses_at_each_write_also_through_a_kill(page, start, server, todo, sample_url):
    pytest.importorskip("pydantic_monty")
    server.add(calls(run_code={"code": SCRIPT}), "I kept the milk.")
    page.goto(start(sample_url, "--code"))
    say(page, "Add three things")
    expect(page.locator(".pending .text")).to_contain_text('{"text":"milk"}')
    expect(page.locator(".pending .script")).to_have_text(SCRIPT)
    expect(page.locator(".pending mark")).to_contain_text("createTodo(text=text)")
    button(page, "Approve").click()
    expect(page.locator(".pending .text")).to_contain_text('{"text":"tea"}')
    expect(button(page, "Approve")).to_be_enabled()
    start.stop(kill=True)
    page.goto(f"{start(sample_url, '--code')}#{page.url.partition('#')[2]}")
    button(page, "Approve all createTodo calls in this script").click()
    expect(page.locator(".pending mark")).to_contain_text("deleteTodo(id=1)")
    expect(states(page)).to_have_text(["Paused", "Done", "Done", "Done"])
    button(page, "Decline").click()
    expect(page.locator(".assistant")).to_have_text("I kept the milk.")
    expect(states(page)).to_have_text(["Stopped", "Done", "Done", "Done", "Declined"])
    expect(page.locator(".reason")).to_have_text("The script stopped at line 3, where you declined a call.")
    assert texts(todo) == ["milk", "tea", "jam"]
    pick(page, "getTodos")
    button(page, "Run").click()
    expect(page.locator("tr.item")).to_contain_text(["milk", "tea", "jam"])
