"""What a user can do on the page, and the tables that the tests give it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from benchmarks.server import wait_until
from playwright.sync_api import Page, expect

_noise = np.random.default_rng(0).normal(size=200)
VALUES = (np.arange(200) % 2 * 20 + _noise).round(3).tolist()  # Two groups, far apart.

DROP = """(element, [name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    element.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def table(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@dataclass
class User:
    page: Page
    folder: Path
    downloads: Path

    def field(self, label):
        return self.page.get_by_label(label)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def choose(self, text, name="data.csv"):
        """Save a file, and choose it."""
        (self.folder / name).write_text(text)
        self.field("Data file").set_input_files(self.folder / name)

    def open(self, text, name="data.csv"):
        self.choose(text, name)
        self.sees("#file-name", name)
        expect(self.page.locator("#request")).to_be_visible()

    def drop(self, target, text, name):
        target.evaluate(DROP, [name, text])

    def fit(self, count, headline):
        field = self.field("How many")
        field.evaluate("field => field.value = ''")  # In Firefox, `fill` appends to a number.
        field.fill(str(count))
        expect(field).to_have_value(str(count))
        self.press("Separate")
        self.sees_report(headline)

    @property
    def report(self):
        return self.page.frame_locator("#report")

    @property
    def pair(self):
        return self.field("Values (y)").input_value(), self.field("Against").input_value()

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def sees_report(self, headline):
        self.page.wait_for_function("start => document.title.startsWith(start)", arg=headline)
        expect(self.report.locator("h1")).to_contain_text(headline)
        expect(self.page.locator("#working")).to_be_hidden()

    def sees_no_report(self):
        expect(self.page.locator("#result")).to_be_hidden()

    def download(self, button, name):
        """The text of the file that the button saves under this name."""
        if self.page.context.browser.browser_type.name == "firefox":  # It reports no download.
            self.press(button)
            path = self.downloads / name
            wait_until(lambda: path.exists() and path.stat().st_size)
        else:
            with self.page.expect_download() as download:
                self.press(button)
            assert download.value.suggested_filename == name
            path = Path(download.value.path())
        text = path.read_text("utf-8-sig")
        path.unlink()
        return text
