import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trodden.roads.boxes import Box
from trodden_client.tracks.area import main_area
from trodden_client.tracks.fixes import concatenate, make_fixes


def stay(lat, lon, *, days=1, each=50, first_day=0, spread=0.0):
    north, east = np.random.default_rng(0).uniform(-spread, spread, (2, days * each))
    time_s = 86400 * (first_day + np.arange(days * each) / each)
    return make_fixes((lat + north).clip(-90, 90), (lon + east + 180) % 360 - 180, time_s=time_s)


def share_inside(box, fixes):
    is_within = (fixes.lon - box.west) % 360 <= (box.east - box.west) % 360
    return np.mean(is_within & (box.south <= fixes.lat) & (fixes.lat <= box.north))


def test_every_home_in_a_cell_gives_the_same_box():
    boxes = {main_area(stay(lat, lon)) for lat in (41.151, 41.199) for lon in (-8.649, -8.601)}
    assert boxes == {Box(41.1, -8.7, 41.25, -8.55)}


def test_strays_and_a_closely_logged_holiday_change_nothing():
    home = stay(41.17, -8.62, days=30, spread=0.05)
    holiday = stay(35.7, 139.7, days=10, each=5000, first_day=40, spread=0.01)
    strays = make_fixes([41.5, 0, np.nan, 95, -20], [-8.4, 0, 1, 1, 30], time_s=86400 * 99)
    assert main_area(concatenate([holiday, home, strays])) == main_area(home)
    assert share_inside(main_area(home), home) == 1


def test_without_times_each_track_counts_once():
    home = make_fixes([41.17] * 90, [-8.62] * 90, track=np.arange(90) // 30)
    holiday = make_fixes([35.7] * 900, [139.7] * 900)
    assert main_area(concatenate([holiday, home])) == main_area(home)


def test_a_wide_area_is_cut_down_around_its_busiest_part():
    town, region = stay(48.3, 11.3, days=20, spread=0.08), stay(48, 11, days=40, spread=1)
    box = main_area(concatenate([town, region]))
    assert 2000 < box.area_km2 <= 2500
    assert share_inside(box, town) == 1


def test_an_area_may_cross_the_180th_meridian():
    assert main_area(stay(-16.82, 180, spread=0.02)) == Box(-16.9, 179.9, -16.75, -179.9)


@pytest.mark.parametrize("fixes", [make_fixes([], []), make_fixes([0, np.nan], [0, 1])])
def test_no_place_gives_no_box(fixes):
    assert main_area(fixes) is None


@given(st.floats(-90, 90), st.floats(-180, 180), st.sampled_from([0.001, 0.3, 5, 180]))
def test_any_box_may_be_fetched_and_holds_some_fixes(lat, lon, spread):
    fixes = stay(lat, lon, days=5, spread=spread)
    box = main_area(fixes)
    box.check()
    assert share_inside(box, fixes) > 0
    assert np.array(box) * 20 == pytest.approx(np.round(np.array(box) * 20))
