"""What the viewer's browser tests share."""

from contextlib import contextmanager
from threading import Thread

from comity.tracing.viewer import server

TABS = ("Messages", "World", "Conversations", "Learning", "Patterns")


@contextmanager
def serving(*runs):
    with server.Server([run.folder for run in runs]) as served:
        Thread(target=served.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield served.url
        finally:
            served.shutdown()


def small_windows(monkeypatch):
    monkeypatch.setattr(server, "WHOLE_ROWS", 0)
    monkeypatch.setattr(server, "SERVED_BYTES", 20_000)


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def messages(run, **wanted):
    found = run.table("messages").to_pylist()
    return [row for row in found if all(row[key] == value for key, value in wanted.items())]


def titles(page):
    return page.locator(".world title").all_text_contents()


def ids(page, within):
    return page.locator(f"{within} [data-id]").evaluate_all("all => all.map(e => e.dataset.id)")
