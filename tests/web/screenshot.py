"""Renews docs/page.png. Run `python -m tests.web.screenshot` with chromium on PATH and the font Inter installed."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import sample_todo_plugin
from adapter import Chat, Storage, import_plugin_from_url
from adapter._web.app import create_app
from tests.scripted import ScriptedServer, calls
from tests.servers import running
from tests.web.user import button, expect, say

ANSWERS = calls(getTodos={}), "You have **three** open tasks.", calls(updateTodo={"id": 2, "done": True})


def take(address):
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 1010}, device_scale_factor=1.5)
        page.goto(address)
        page.evaluate("document.body.style.fontFamily = 'Inter'")
        say(page, "What is still on my list?")
        expect(page.locator(".assistant")).to_contain_text("tasks.")
        page.locator(".call summary").click()
        expect(page.locator("tr.item")).to_have_count(3)
        say(page, "I got the milk")
        expect(button(page, "Approve")).to_be_enabled()
        page.mouse.move(0, 0)
        page.screenshot(path="docs/page.png", animations="disabled")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        running(sample_todo_plugin.create_app(Path(folder, "todos.db"))) as url,
        import_plugin_from_url(url) as todo,
        ScriptedServer(*ANSWERS) as server,
        Storage(Path(folder, "chats.db")) as storage,
        running(create_app([todo], Chat(todo, model=server.model()), storage, token="shown")) as origin,
    ):
        for text in "Renew the passport", "Buy oat milk", "Book the dentist":
            todo.functions.createTodo(text=text)
        take(f"{origin}/?token=shown")
