"""Time `patterns` and the page's first paint: python benchmarks/viewing.py DIR

DIR is a folder made by large_run.py, of over 60,000 messages.
The page needs Playwright, and chromium on the PATH.
"""

import os
import shutil
import subprocess
import sys
import time
from trace import measure

from playwright.sync_api import Page, sync_playwright

import comity


def first_paint(page: Page, folder: str) -> None:
    """From typing the command to the first message drawn, in a browser that is already open."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "comity", "view", folder, "--no-browser"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    try:
        page.goto(server.stdout.readline().strip())
        page.wait_for_selector(".row.message")
        painted = time.perf_counter()
        page.keyboard.press("End")
        page.locator("#holding", has_not_text="steps 0 to").filter(has_text="Loaded").wait_for()
        jumped = time.perf_counter()
    finally:
        server.terminate()
    usage = os.wait4(server.pid, 0)[2]
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{'view, first paint':34}{painted - began:8.2f}")
    print(f"{'view, jump to the last step':34}{jumped - painted:8.2f}")
    print(f"{'view, the server in both':42}{usage.ru_utime + usage.ru_stime:8.2f}{megabytes:8.0f}")


def main(folder: str) -> None:
    print(f"{comity.load(folder).messages:,} messages\n{'':34}{'wall s':>8}{'CPU s':>8}{'MB':>8}")
    measure("patterns", "patterns", folder)
    measure("patterns --environment", "patterns", folder, "--environment")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        first_paint(browser.new_page(), folder)


if __name__ == "__main__":
    main(sys.argv[1])
