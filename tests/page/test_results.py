"""Reports, the list of fits, history and bookmarks."""

import csv
import re
from base64 import b64decode

from playwright.sync_api import expect
from tests.page.user import VALUES, table
from tests.service.calls import GROUPS, fitted

SHOWN_PICTURE = "image => image.decode().then(() => [image.currentSrc, image.width])"


def test_the_example_gives_a_report_that_a_phone_can_read_and_its_files(user, server):
    addresses = []
    user.page.on("request", lambda request: addresses.append(request.url))
    user.press("Try the example")
    user.press("Separate")
    user.sees_report("2 curves of temperature against hour, from 1,200 rows")
    assert user.page.evaluate("document.documentElement.scrollWidth") <= 390
    assert all(address.startswith((server.url, "data:", "blob:")) for address in addresses)

    source, width = user.report.locator("img").evaluate(SHOWN_PICTURE)
    svg = b64decode(source.partition(",")[2]).decode()
    scale = width / float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1])
    assert scale * min(map(float, re.findall(r"font-size: ([\d.]+)px", svg))) >= 9

    rows = list(csv.DictReader(user.download("Download rows", "crossing-rows.csv").splitlines()))
    counts = [str(sum(row["component"] == k for row in rows)) for k in "01"]
    expect(user.report.locator('[data-heading="rows"]')).to_have_text(counts)
    assert "under 95% sure</text>" in user.download("Picture as SVG", "crossing-plot.svg")


def test_every_fit_of_a_file_stays_within_reach(user):
    page, fits = user.page, user.page.locator("#fit-list a")
    user.open(table(size=VALUES, flat=[5] * 200))
    page.route("**/v1/jobs/*", lambda route: route.abort(), times=1)  # The wait outlasts this.
    user.fit(2, "2 groups in size")
    user.fit(1, "1 group in size")
    expect(fits).to_have_text(["1 group in size", "2 groups in size"])

    page.go_back()
    user.sees_report("2 groups in size")
    expect(user.field("How many")).to_have_value("2")
    page.go_forward()
    user.sees_report("1 group in size")
    fits.last.click()
    user.sees_report("2 groups in size")

    user.field("Values (y)").select_option("flat")
    user.press("Separate")
    user.sees("#problem", "'flat'")
    user.sees_report("2 groups in size")

    page.reload()
    user.sees_report("2 groups in size")
    assert page.title() == "2 groups in size, from 200 rows · data.csv · unbraid"
    assert user.pair == ("flat", "")
    expect(fits).to_have_count(2)


def test_a_result_is_never_shown_under_another_files_name(user, server):
    page, name = user.page, "<img src=x onerror=alert(1)>"
    user.open(table(size=VALUES), "first.csv")
    user.fit(1, "1 group in size")
    bookmark = page.url

    user.drop(user.report.locator("h1"), table(**{name: VALUES}), name)
    user.sees("#preview th", name)
    user.sees_no_report()
    expect(page.locator("#fits")).to_be_hidden()
    user.fit(1, f"1 group in {name}")
    assert page.locator("main img").count() == 0

    page.goto(bookmark)
    user.sees_report("1 group in size")
    user.sees("#file-name", "first.csv")

    # An address may hold nothing but a job's id, and the job may have no file.
    page.goto(f"{server.url}/#{fitted(server.http, GROUPS).rpartition('/')[2]}")
    user.sees_report("2 groups in y")
    expect(page.locator("#data")).to_be_hidden()

    page.goto(f"{server.url}/#job_unknown")
    user.sees("#problem", "does not have this fit")
    user.sees_no_report()


def test_a_limit_of_zero_reaches_the_fit_and_comes_back_to_the_form(user):
    user.open(table(size=[max(value, 0) for value in VALUES]))
    user.page.get_by_text("More options").click()
    user.field("Lower limit").fill("0")
    user.fit(2, "2 groups in size")
    expect(user.report.locator("ul")).to_contain_text("Values at or below 0 are censored")
    user.sees("#fit-list", "limits 0, none")
    user.page.reload()
    expect(user.field("Lower limit")).to_have_value("0")


def test_more_columns_are_covariates_or_without_x_more_values(user):
    page, rows = user.page, range(200)
    arm = [n // 2 % 2 for n in rows]
    y = [round(value + 3 * own, 3) for value, own in zip(VALUES, arm, strict=True)]
    user.open(table(age=[n * 37 % 101 for n in rows], arm=arm, y=y, child=[n % 50 for n in rows]))
    page.get_by_text("More columns").click()
    page.get_by_label("arm", exact=True).check()
    user.field("arm: categories").check()
    user.fit(2, "2 components of y against age and arm")
    expect(user.report.locator("body")).to_contain_text("arm = 1")
    expect(page.locator("#subjects")).to_be_hidden()

    page.reload()
    user.sees_report("2 components")
    expect(user.field("arm: categories")).to_be_checked()
    user.field("Against").select_option("")
    page.get_by_label("arm", exact=True).uncheck()
    page.get_by_label("age", exact=True).check()
    page.get_by_text("More options").click()
    user.field("Rows that belong together").select_option("child")
    user.fit(2, "2 groups in 2 columns")
    assert len(user.download("Download subjects", "data-subjects.csv").splitlines()) == 51
