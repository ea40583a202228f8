"""Messages, answers, approvals and the list of conversations."""

import threading

import pytest

from sample_todo_plugin import create_app
from tests.scripted import Fail, Say, ScriptedEmbedder, calls
from tests.servers import running
from tests.web.user import button, expect, message_box, narrow, open_panel, say, states, texts

pytestmark = pytest.mark.browser


def test_a_read_streams_in_and_shows_its_request_without_the_secret(page, start, server, tmp_path):
    asked, go_on = threading.Event(), threading.Event()
    server.add(lambda _: asked.wait(30) and calls(getTodos={}), Say("Nothing is **left**.", pause=go_on))
    with running(create_app(tmp_path / "secured.db", token="s3cret")) as url:
        page.goto(start(url, "--credential", "TODO_TOKEN", TODO_TOKEN="s3cret"))
        say(page, "What is left?")
        expect(page.get_by_role("status")).to_have_text("Thinking")
        asked.set()
        expect(page.locator(".assistant")).to_have_text("Nothing")
        page.reload()
        expect(page.locator(".assistant")).to_have_text("Nothing")
        expect(page.get_by_role("link", name="What is left?")).to_be_visible()
        go_on.set()
        expect(page.locator(".assistant strong")).to_have_text("left")
    page.locator(".call summary").click()
    expect(page.locator(".call h3")).to_have_text(["Request", "Reply: 200 OK"])
    request, reply = page.locator(".call pre").all_inner_texts()
    assert (request.splitlines()[0], "Authorization" in request, reply) == (f"GET {url}/todos", True, "[]")
    assert "s3cret" not in page.content()
    assert b"s3cret" not in (tmp_path / "chats.db").read_bytes()


def test_writes_are_approved_declined_and_passed_over_while_the_view_stays(page, host, server, todo):
    wanted = ["milk", "gin\u202e", "tea", "jam"]
    server.add(Say(calls=[("createTodo", {"text": text}) for text in wanted]), "Fine.")
    page.goto(host(todo))
    say(page, "Add four things")
    expect(page.locator(".pending pre")).to_contain_text(['{"text":"milk"}', '{"text":"gin\\u{202e}"}'])
    assert texts(todo) == []
    page.locator("#scroller").evaluate("node => node.scrollTop = 0")
    button(page, "Approve").first.dblclick()
    expect(states(page)).to_have_text(["Done"])
    expect(button(page, "Decline").first).to_be_enabled()
    assert page.locator("#scroller").evaluate("node => node.scrollTop") == 0
    button(page, "Decline").first.click()
    expect(button(page, "Decline")).to_have_count(2)
    message_box(page).fill("Never mind")
    expect(page.get_by_text("Sending this passes over the call that waits.")).to_be_visible()
    say(page, "Never mind")
    expect(page.locator(".assistant")).to_have_text("Fine.")
    expect(states(page)).to_have_text(["Done", "Declined", "Passed over", "Passed over"])
    expect(page.locator(".arguments")).to_have_text(["text: milk", "text: gin\\u{202e}", "text: tea", "text: jam"])
    for number in 1, 2:
        page.locator(".call summary").nth(number).click()
    expect(page.locator(".call pre")).to_contain_text(["gin", '{"text":"tea"}'])
    expect(page.locator(".call h3")).to_have_text(["Request", "Request"])
    assert texts(todo) == ["milk"]


def test_a_pending_write_survives_a_restart_and_the_old_tab_says_so(page, start, server, todo, sample_url):
    server.add("Line.\n\n" * 80, calls(createTodo={"text": "milk"}), "Added.")
    page.goto(address := start(sample_url))
    say(page, "Hello")
    expect(page.locator(".assistant p")).to_have_count(80)
    say(page, "Add milk")
    expect(button(page, "Approve")).to_be_enabled()
    address = start(sample_url, "--port", address.split(":")[2].partition("/")[0])
    button(page, "Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("Open the address that was printed")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    page.reload()
    expect(page.get_by_role("heading")).to_have_text("This address is out of date")
    page.goto(address)
    page.get_by_role("link", name="Hello").click()
    expect(button(page, "Approve")).to_be_enabled()
    for key in "Shift+Tab", "Shift+Tab", "Enter":
        page.keyboard.press(key)
    expect(page.locator(".assistant").last).to_have_text("Added.")
    assert texts(todo) == ["milk"]


def test_a_card_that_another_tab_has_settled_shows_the_present_state(page, host, server, todo):
    server.add(calls(createTodo={"text": "milk"}), "Not added.", "Hello.")
    page.add_init_script("addEventListener('focus', (event) => event.stopImmediatePropagation())")
    page.goto(host(todo))
    say(page, "Add milk")
    expect(button(page, "Approve")).to_be_enabled()
    other = page.context.new_page()
    other.goto(page.url)
    button(other, "Decline").click()
    expect(other.locator(".assistant")).to_have_text("Not added.")
    say(other, "Hi")
    expect(other.locator(".assistant").last).to_have_text("Hello.")
    button(page, "Approve").click()
    expect(page.locator(".assistant")).to_have_text(["Not added.", "Hello."])
    expect(states(page)).to_have_text(["Declined"])
    expect(page.get_by_role("alert")).to_have_count(0)
    assert texts(todo) == []


@narrow
def test_what_was_streamed_and_why_a_turn_ended_are_kept(page, host, server, todo):
    go_on = threading.Event()
    server.add(Fail(401), Say("One two", pause=go_on), Say("Three four five", break_after=2))
    server.add(Say("long" * 100, finish_reason="length"), "The end.")
    page.goto(host(todo))
    say(page, "Hello")
    expect(page.get_by_role("alert")).to_contain_text("401")
    button(page, "Try again").click()
    expect(page.locator(".assistant")).to_have_text("One")
    button(page, "Stop").click()
    button(page, "Try again").click()
    expect(page.locator(".ending")).to_have_count(3)
    go_on.set()
    say(page, "Say more")
    expect(page.locator(".ending")).to_have_count(4)
    say(page, "And then?")
    expect(page.locator(".assistant").last).to_have_text("The end.")
    page.goto(host(todo))
    open_panel(page)
    page.get_by_role("link", name="Hello").click()
    kept = ["Hello", "401", "One", "Stopped", "Three", "", "Say more", "long" * 100, "token limit", "And then?", "end"]
    expect(page.locator("#items > *")).to_contain_text(kept)
    expect(page.locator(".ending.failed")).to_have_count(2)


def test_a_double_click_sends_once_and_the_view_stays_where_it_was_scrolled(page, host, server, todo):
    go_on = threading.Event()
    server.add("Line.\n\n" * 80, Say("First " + "line.\n\n" * 30, pause=go_on))
    page.goto(host(todo))
    say(page, "Hello")
    expect(page.locator(".assistant p").nth(79)).to_be_in_viewport()
    expect(button(page, "Send")).to_be_visible()
    message_box(page).fill("More")
    button(page, "Send").dblclick(delay=50)
    expect(page.locator(".assistant").last).to_have_text("First")
    top = page.locator("#scroller").evaluate(
        "async n => { await new Promise(requestAnimationFrame); return n.scrollTop -= 60 }"
    )
    go_on.set()
    expect(page.locator(".assistant p")).to_have_count(110)
    expect(button(page, "Send")).to_be_visible()
    assert (page.locator("#scroller").evaluate("node => node.scrollTop"), len(server.requests)) == (top, 2)


def test_the_first_message_appears_while_the_planner_warms_up(page, host, todo):
    began, go_on, embed = threading.Event(), threading.Event(), ScriptedEmbedder()
    address = host(todo, model=False, embedder=lambda texts: (began.set(), go_on.wait(60), embed(texts))[2])
    assert began.wait(30)
    page.goto(address)
    say(page, "Show the TODO list")
    expect(page.locator("#items .user")).to_have_text("Show the TODO list")
    expect(page.get_by_role("status")).to_have_text("Looking for the operation")
    page.get_by_label("Find a tool").fill("delete todo")
    expect(page.locator("#found .name")).to_have_text(["deleteTodo"])
    go_on.set()
    expect(page.get_by_role("form", name="Call getTodos")).to_be_visible()


def test_conversations_are_dated_searched_and_keep_their_own_unsent_text(page, host, server, todo):
    server.default = lambda request: f"About {request['messages'][-1]['content'].upper()}S."
    page.goto(host(todo))
    for word in "apple", "pear", "plum", "fig", "lime":
        say(page, word)
        expect(page.locator(".assistant")).to_contain_text(word.upper())
        message_box(page).fill(f"unsent {word}")
        button(page, "New conversation").click()
        expect(message_box(page)).to_have_value("")
    page.reload()
    expect(page.locator("#conversations time")).to_have_count(5)
    page.get_by_label("Find a conversation").fill("about pears")
    expect(page.locator("#conversations a")).to_have_text(["pear"])
    page.get_by_role("link", name="pear").click()
    expect(message_box(page)).to_have_value("unsent pear")


def test_markup_stays_text(page, host, server, todo, serve):
    elsewhere = serve()
    markup = f"<img src={elsewhere.url} onerror=alert(1)><script>alert(1)</script>"
    todo.functions.createTodo(text=markup)
    server.add(calls(getTodos={}), calls(deleteTodo={"id": markup}), f"{markup} ![pixel]({elsewhere.url})")
    page.goto(host(todo))
    say(page, markup)
    expect(page.locator(".assistant")).to_have_text(f"{markup} !pixel")
    page.locator(".call summary").first.click()
    page.locator("tr.item").click()
    for place in ".user", "tr.item", "tr.opened", ".invalid .arguments", "#conversations", "#title":
        expect(page.locator(place)).to_contain_text(markup[:40])
    expect(page.locator("img, main script, aside script")).to_have_count(0)
    assert elsewhere.seen == []


def test_enter_does_not_send_while_composing(page, host, server, todo):
    server.add("はい。")
    page.goto(host(todo))
    expect(page.locator("#welcome")).to_be_visible()
    keyboard = page.context.new_cdp_session(page)
    keyboard.send("Input.imeSetComposition", {"text": "にほん", "selectionStart": 3, "selectionEnd": 3})
    keyboard.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13})
    keyboard.send("Input.insertText", {"text": "日本"})
    keyboard.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("語\n")
    expect(page.locator(".assistant")).to_have_text("はい。")
    assert [request["messages"][-1]["content"] for request in server.requests] == ["日本\n語"]
