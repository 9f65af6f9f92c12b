from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgb
from matplotlib.dates import num2date

from unbraid import InputError
from unbraid.display.palette import COLOURS, MARKERS
from unbraid.options import MAX_COMPONENTS


@pytest.fixture(autouse=True)
def no_windows():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def dots(figure):
    collections = figure.axes[0].collections
    return [np.array(c.get_offsets()) for c in collections if isinstance(c, PathCollection)]


def legend(figure):
    return {text.get_text() for text in figure.legends[0].get_texts()}


def marks(figure, marker):
    lines = figure.axes[0].lines
    return [point for line in lines if line.get_marker() == marker for point in line.get_xydata()]


def svg_text(fit, *columns):
    return list(ElementTree.fromstring(fit.image("svg", *columns)).itertext())


def test_a_bare_plot_colours_the_preview_by_curve(curves, rows):
    figure = curves().plot()
    first, second = dots(figure)
    np.testing.assert_array_equal(first[:, 1], rows[1][:120])
    np.testing.assert_array_equal(second[:, 1], rows[1][120:])
    assert legend(figure) == {"curve 0: 60.0%", "curve 1: 40.0%", "95% band"}
    assert pyplot.gcf() is figure


def test_a_thinned_preview_says_so(curves):
    assert curves(n_rows=5000).plot().axes[0].get_title("right") == "dots: a sample of 200 rows"


def test_a_picture_names_the_warnings(curves):
    fit = curves(warnings=[{"code": "not_separated", "message": "Take care."}] * 2)
    assert fit.plot().axes[0].get_title("left") == "Warnings: not separated"


def test_known_labels_and_counts_shape_the_dots(curves):
    fit = curves(names=["up", "down"])
    figure = fit.plot([5, 5, 1], [5, 5, 1], label=["down", "down", "up"], sample_weight=[1, 3, 0])
    assert [len(own) for own in dots(figure)] == [0, 2]
    light, heavy = figure.axes[0].collections[-1].get_sizes()
    assert heavy == pytest.approx(3 * light)


def test_doubtful_rows_are_hollow(curves):
    figure = curves().plot([1, 5.01], [1, 5.01])
    opacities = figure.axes[0].collections[-2].get_facecolors()[:, 3]
    assert (opacities > 0).tolist() == [True, False]
    assert "under 95% sure" in legend(figure)


def test_doubtful_values_of_a_mixture_are_shaded(groups):
    (shade,) = groups.plot().axes[1].collections[0].get_paths()
    low, high = shade.get_extents().intervalx
    assert groups.predict_proba([low, high]).max(axis=1) == pytest.approx(0.95, abs=0.01)


def test_ticks_are_written_like_the_summary(curves, timed):
    years, births = np.linspace(2007, 2009, 101), np.linspace(8910, 10_350, 101)
    fit = curves([births, births - 700], grid=years, support=[(2007, 2009)] * 2)
    assert {"2007", "2008", "9,000", "10,000"} <= set(svg_text(fit))
    text = svg_text(timed("1970-01-01T00:00", 3600))
    assert "00:00" in text
    assert not any("1970" in line or "Jan" in line for line in text)


def test_strays_are_marked_and_stretch_nothing(curves, rows):
    x, y = np.r_[rows[0], 1, 3, 900, 2], np.r_[rows[1], 5, -999, 5, np.nan]
    figure, clean = curves().plot(x, y), curves().plot(*rows)
    assert figure.axes[0].axis() == clean.axes[0].axis()
    np.testing.assert_array_equal(marks(figure, "x"), [[1, 5]])
    assert [len(marks(figure, side)) for side in "v>^<"] == [1, 1, 0, 0]


def test_a_curve_is_solid_only_where_it_has_data(curves):
    lines = curves(support=[(0, 10), (6, 10)]).plot().axes[0].lines
    spans = {
        line.get_linestyle(): tuple(line.get_xdata()[[0, -1]])
        for line in lines
        if line.get_color() == COLOURS[1]
    }
    assert spans == {"-": pytest.approx((6, 10), abs=0.11), ":": (0, 10)}


def test_only_unsure_meetings_are_ringed(curves, meeting):
    np.testing.assert_allclose(marks(curves(meetings=[meeting(0.6)]).plot(), "o"), [[5, 5]])
    assert not marks(curves(meetings=[meeting(0.99)]).plot(), "o")


def test_weights_and_spread_have_panels_when_they_vary(curves):
    varying = curves(settings={"sigma": 0.2, "varying_weights": True, "varying_spread": True})
    titles = [axes.get_title("left") for axes in varying.plot().axes[1:]]
    assert titles == ["Noise", "Share of rows", "Noise sd"]
    assert len(curves().plot().axes) == 2


def test_dates_lie_on_a_date_axis(dated):
    figure = dated.plot(["2024-01-03", None], [2.0, 3.0])
    assert num2date(dots(figure)[0][0, 0]).date().isoformat() == "2024-01-03"


@pytest.mark.parametrize("has_dates", [False, True])
def test_many_rows_become_a_cloud_in_their_curves_colours(curves, dated, has_dates):
    fit = dated if has_dates else curves()
    x, y = np.tile(fit.grid[10], 50_000), np.repeat([1.0, 9.0], [40_000, 10_000])
    figure = fit.plot(x, y)
    image = np.array(figure.axes[0].images[0].get_array())
    lower, *_, upper = image[image[..., 3] > 0]
    np.testing.assert_allclose([lower[:3], upper[:3]], [to_rgb(c) for c in COLOURS[:2]], atol=1e-6)
    assert lower[3] > upper[3]
    assert not dots(figure)


def test_a_cloud_of_rounded_values_has_no_gaps(curves):
    x = np.resize(np.arange(11.0), 44_000)
    image = np.array(curves().plot(x, x).axes[0].images[0].get_array())
    assert image[..., 3].any(axis=0).all()


def test_every_component_has_its_own_colour_shape_and_number(curves):
    count = MAX_COMPONENTS
    assert len(set(COLOURS)) == len(set(MARKERS)) == count
    fit = curves([np.full(101, 2.0 * k) for k in range(count)], [1 / count] * count)
    badges = {text.get_text(): text.xy[1] for text in fit.plot().axes[0].texts}
    assert badges == {str(k): 2.0 * k for k in range(count)}


def test_a_histogram_is_of_the_preview_or_of_the_rows_given(groups):
    def bars(figure):
        return figure.axes[0].patches[0].get_data().values * [8, 12]

    np.testing.assert_allclose(bars(groups.plot()), [0.75, 0.25])
    figure = groups.plot([10, 20, -999, np.nan], sample_weight=[1, 4, 1, 1])
    np.testing.assert_allclose(bars(figure), [0.2, 0.8])
    assert len(marks(figure, "<")) == 1


def test_densities_are_scaled_by_their_weights(groups):
    areas = [np.trapezoid(*line.get_xydata().T[::-1]) for line in groups.plot().axes[0].lines]
    np.testing.assert_allclose(areas, [0.75, 0.25, 1], atol=0.002)


def test_names_stay_text_in_a_picture(curves):
    name = r"$\oops$ <script>&温度"
    text = svg_text(curves(x_name=name, y_name="a\x00b", names=["$1 to $2", None]))
    assert {name, "a b", "curve 0 ($1 to $2): 60.0%"} <= set(text)


def test_threads_get_the_same_bytes_and_leave_no_state(curves, groups):
    settings, fits = dict(matplotlib.rcParams), [curves(), groups]
    with ThreadPoolExecutor(4) as pool:
        images = list(pool.map(lambda fit: fit.image("svg"), fits * 2))
    assert images[:2] == images[2:]
    assert not pyplot.get_fignums()
    assert dict(matplotlib.rcParams) == settings


@pytest.mark.parametrize(("format", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_formats(groups, format, start):
    assert groups.image(format).startswith(start)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (("gif",), "invalid_option"),
        (("png", [1.0]), "wrong_columns"),
        (("png", [1.0], [1.0, 2.0]), "unequal_lengths"),
        (("png", ["2024-01-01"], [1.0]), "wrong_x_type"),
    ],
)
def test_mistakes_are_named(curves, arguments, code):
    with pytest.raises(InputError) as caught:
        curves().image(*arguments)
    assert caught.value.code == code
