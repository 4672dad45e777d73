"""A phone's track, on the clock of the nodes' logs."""

import pytest

from roamcast.errors import Refused
from roamcast_tools.field.trial import tracks

NOON = 1_767_268_800_000  # of 1 January 2026
GPX = """<gpx><trk><trkseg><trkpt lat="0" lon="0"><time>2026-01-01T11:00:00Z</time></trkpt>
<trkpt lat="45.5" lon="9"><time>{}</time></trkpt><trkpt lat="4"""


@pytest.mark.parametrize(
    ("time", "zone"),
    [
        ("2026-01-01T12:00:00Z", ""),
        ("2006-05-18T12:00:00Z", ""),
        ("2026-01-01T13:00:00", ",zone=Europe/Rome"),
    ],
)
def test_a_track_has_the_true_times_of_its_whole_fixes(tmp_path, capsys, time, zone):
    (tmp_path / "walk.gpx").write_text(GPX.format(time))
    assert tracks.read([f"7={tmp_path}/walk.gpx{zone}"], {}) == {7: [(NOON, 45.5, 9)]}
    assert "ends early" in capsys.readouterr().err


def test_a_time_without_a_zone_is_refused_with_the_way_out(tmp_path):
    (tmp_path / "walk.gpx").write_text(GPX.format("2026-01-01T13:00:00"))
    with pytest.raises(Refused, match=r"line 2: this time has no time zone.*FILE,zone="):
        tracks.read([f"7={tmp_path}/walk.gpx"], {})
