"""A page in real Chromium or Firefox. Any call fails once the page has erred or made a request."""
import json
import os
import subprocess
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


class Browser:
    def __init__(self, program: str, node_modules: str) -> None:
        self.driver = subprocess.Popen(
            ["node", HERE / "browser.js", program],
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "NODE_PATH": node_modules},
        )

    def close(self) -> None:
        self.driver.communicate(timeout=60)

    def call(self, method: str, *values: object) -> Any:
        """Calls a method of Puppeteer's page, such as `click` or `mouse.move`."""
        assert self.driver.stdin and self.driver.stdout
        print(json.dumps([method, *values]), file=self.driver.stdin, flush=True)
        answer = json.loads(self.driver.stdout.readline())
        assert not answer["faults"], "\n".join(answer["faults"])
        return answer.get("result")

    def evaluate(self, expression: str) -> Any:
        return self.call("evaluate", expression)

    def open(self, page: Path, fragment: str = "") -> None:
        self.call("goto", "about:blank")
        self.call("goto", page.as_uri() + fragment)
        self.wait()

    def wait(self) -> None:
        self.call("waitForSelector", "#app:not([hidden])")

    def reload(self) -> None:
        self.call("reload")
        self.wait()

    def press(self, *keys: str) -> None:
        for key in keys:
            self.call("press", key)

    def text(self, selector: str) -> str:
        return str(self.call("textContent", selector))

    def rows(self, selector: str) -> Any:
        """For each element that matches, the texts of its innermost elements, or their samples."""
        return self.evaluate(
            f"""[...document.querySelectorAll({json.dumps(selector)})].map((row) =>
            [...row.querySelectorAll('span')].filter((cell) => !cell.querySelector('span'))
              .map((cell) => cell.matches('.amount') ? cell.title : cell.textContent))"""
        )

    def point(self, selector: str, across: float, down: float) -> tuple[float, float]:
        """The place that is a share of the element's width across, and some pixels down."""
        box = self.evaluate(
            f"document.querySelector('{selector}').getBoundingClientRect().toJSON()"
        )
        return box["x"] + box["width"] * across, box["y"] + down
