"""Drives the browser page in Chromium, as a user would. Nothing can leave this machine."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import BrowserContext, Locator, Page, sync_playwright

from support import ROOT

WEB = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "web"
TIMEOUT_MS = 90_000
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def built(name: str) -> Path:
    """A result of scripts/build-web."""
    if not (WEB / name).exists():
        raise FileNotFoundError(f"{WEB / name} is missing: run scripts/build-web")
    return WEB / name


@contextmanager
def chromium(profile: Path) -> Iterator[BrowserContext]:
    """A laptop's window. Unlike a private one, a profile on disk lets the browser page large blobs out."""
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not program:
        raise FileNotFoundError("chromium is not on PATH: run scripts/setup, or set CHROMIUM")
    with sync_playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            profile,
            executable_path=program,
            args=FLAGS,
            viewport={"width": 1366, "height": 768},
            service_workers="block",
        )
        context.set_default_timeout(TIMEOUT_MS)
        try:
            yield context
        finally:
            context.close()


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def served(folder: Path) -> Iterator[str]:
    """The address of a static host for a folder."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Reshaper:
    """The page in a tab, opened from disk unless `url` is given."""

    def __init__(self, context: BrowserContext, url: str | None = None) -> None:
        self.page: Page = context.new_page()
        self.crashes: list[str] = []
        self.requests: list[str] = []
        self.page.on("pageerror", lambda error: self.crashes.append(str(error)))
        self.page.on("console", lambda line: self.crashes.append(line.text) if line.type == "error" else None)
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(url or built("clscope.html").as_uri())
        self.wait("empty")

    def __call__(self, selector: str) -> Locator:
        return self.page.locator(selector)

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def wait(self, state: str = "ready") -> None:
        """Waits for the running job, which must leave the page in `state`."""
        settled = "body[data-state]:not([data-state=working])" + (
            "" if state == "empty" else ":not([data-state=empty])"
        )
        found = self(settled).get_attribute("data-state")
        assert found == state, f"{found}: {self('#failure').text_content()} {self('#toml-mistakes').text_content()}"

    def pick(self, *files: Path) -> None:
        self("#picker").set_input_files(files)

    def drop(self, file: Path) -> None:
        """Drags a file onto the page, as from a file manager."""
        session = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": [str(file)], "dragOperationsMask": 1}
        for step in "dragEnter", "dragOver", "drop":
            session.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 300, "data": data})

    def open(self, *files: Path, state: str = "ready") -> None:
        self.pick(*files)
        self.wait(state)

    def sample(self) -> None:
        self.button("Sample").click()
        # Until the sample is unpacked, the page keeps its last state.
        self("#input-name").get_by_text("demo.json").wait_for()
        self.wait()

    def download(self, button: str) -> Path:
        with self.page.expect_download() as download:
            self.button(button).click()
        return download.value.path()

    def table(self, name: str) -> dict[str, list[str]]:
        """The cells of each row of the `counts` or the `kernels`."""
        rows = self(f"#{name} tr").evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.textContent))")
        return {row[0]: row[1:] for row in rows}
