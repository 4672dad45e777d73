"""GPS logs as phones, watches and loggers write them."""

import json
import zipfile
from functools import reduce
from operator import xor

import pytest

from roamcast_tools.cli import main

NORTH = 111.132  # metres in a thousandth of a degree, at 45 degrees
DAY = "2024-03-09"
WRAPPED = "2004-07-24"  # 1,024 weeks earlier


def gpx(*points, day=DAY, zone="Z"):
    body = "".join(
        f'<trkpt lat="{lat}" lon="{lon}"><time>{time if "T" in time else f"{day}T{time}"}{zone}'
        f"</time>{''.join(more)}</trkpt>\n"
        for time, lat, lon, *more in points
    )
    return (
        f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>\n{body}</trkseg></trk></gpx>'
    )


def rmc(time, place="4500.000,N,00900.000,E", day="090324", status="A"):
    text = f"GPRMC,{time},{status},{place},0,0,{day},,,A"
    return f"${text}*{reduce(xor, text.encode()):02X}\n"


WALK = ("08:00:00", 45, 9), ("08:00:20", 45.001, 9)
KML = """<kml xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="http://www.google.com/kml/ext/2.2">
<Document>{}</Document></kml>"""
TRACK = """<Placemark><gx:Track>
<when>2024-03-09T08:00:00Z</when><when>2024-03-09T08:00:05Z</when><when>2024-03-09T08:00:20Z</when>
<gx:coord>9 45 80</gx:coord><gx:coord/><gx:coord>9 45.001 80</gx:coord>
</gx:Track></Placemark>"""
MARK = """<Placemark><TimeStamp><when>2024-03-09T{}+01:00</when></TimeStamp>
<Point><coordinates>9,{},0</coordinates></Point></Placemark>"""
TCX = """<TrainingCenterDatabase xmlns="http://www.garmin.com/xmlschemas/TrainingCenterDatabase/v2">
<Lap><Track><Trackpoint><Time>2024-03-09T07:59:50Z</Time></Trackpoint>
<Trackpoint><Time>2024-03-09T08:00:00Z</Time><Position><LatitudeDegrees>45</LatitudeDegrees>
<LongitudeDegrees>9</LongitudeDegrees></Position></Trackpoint></Track></Lap>
<Lap><Track><Trackpoint><Time>2024-03-09T08:00:20.000Z</Time><Position>
<LatitudeDegrees>45.001</LatitudeDegrees><LongitudeDegrees>9</LongitudeDegrees></Position>
</Trackpoint></Track></Lap></TrainingCenterDatabase>"""


def table(header, first, second):
    return f"{header},lat,lon\n{first},45,9\n{second},45.001,9\n"


@pytest.fixture
def trace(tmp_path, capsys):
    """Runs `roamcast trace`, and gives its result or its refusal. `said` is its standard error."""

    def run(*texts, at=None, options=()):
        paths = [tmp_path / f"log{index}" for index in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode() if isinstance(text, str) else text)
        words = ["info", *paths] if at is None else ["at", *paths, at]
        status = main(["trace", *map(str, words), "--json", *options])
        out, run.said = capsys.readouterr()
        assert status in (0, 2)
        return run.said if status else json.loads(out)

    return run


def assert_is_the_walk(trace, text, skipped=0):
    info = trace(text)
    assert (info["nodes"], info["start"], info["end"]) == (1, 0, 20)
    assert (info["fixes"], info["skipped"], info["first_fix"]) == (2, skipped, [45, 9])
    assert list(trace(text, at=10).values()) == [pytest.approx([0, NORTH / 2], abs=0.002)]


@pytest.mark.parametrize(
    "text",
    [
        gpx(("07:59:58", 0, 0), *WALK),
        gpx(*WALK, ("08:00:10", "0.000", "-0.0")),
        gpx(("07:59:58", 12, 3, "<fix>none</fix>"), *WALK),
        gpx(("07:59:58", "NaN", "NaN"), *WALK),
        gpx(("0000-00-00T00:00:00", 45, 9), *WALK),
        gpx(*WALK, ("08:00:20", 45.0005, 9)),
        *(
            first + rmc("080000") + rmc("080020", "4500.060,N,00900.000,E")
            for first in (rmc("075958", "0000.000,N,00000.000,E"), rmc("075958", status="V"))
        ),
        KML.format(TRACK + MARK.format("12:00:00", 46)),
        KML.format(
            "".join(MARK.format(*each) for each in [("09:00:00", 45), ("09:00:20", 45.001)])
        ).replace(
            "<Document>",
            "<Document><Placemark><Point><coordinates>1,2</coordinates></Point></Placemark>",
        ),
        TCX,
        "time,lat,lon,fix type\n-5,1,2,1\n0,45,9,2\n20,45.001,9,3\n",
        *(
            f"time,lat,lon,fix\n{row}\n{DAY} 08:00:00,45,9,3D\n{DAY} 08:00:20,45.001,9,1\n"
            for row in (
                *(
                    f"{DAY} 07:59:00,{rest}"
                    for rest in ("0,0,", ",,", "null,NaN,", "1,2,0", "1,2,No fix")
                ),
                ",45,9,3D",
            )
        ),
    ],
)
def test_a_point_that_is_no_fix_is_skipped_and_counted(trace, text):
    assert_is_the_walk(trace, text, skipped=1)


@pytest.mark.parametrize(
    "text",
    [
        table("time", f"{DAY}T08:00:00.000Z", f"{DAY}T09:00:20+01:00"),
        table("node,time", f"4,{DAY} 08:00:00", f"4,{DAY} 08:00:20"),
        table("time", "20240309T080000Z", "20240309T080020Z"),
        table("time", "20240309080050", "20240309080110"),
        table("timestamp", 1709971200, 1709971220),
        table("timestamp", 1709971200000, 1709971220000),
        table("time", 1709971200 * 10**6, 1709971220 * 10**6),
        table("time", 1709971200 * 10**9, 1709971220 * 10**9),
        table("time (ms)", 500, 20500),
        table("millis", 500, 20500),
        table("time", 0, 20),
        table("time", "23:59:50", "0:00:10"),
        table("Date,Time", f"{DAY},23:59:50", "2024-03-10,00:00:10"),
        table("UTC DATE,UTC TIME,LOCAL TIME", "2024/3/9,8:00:00,9:0:0", "2024/3/9,8:0:20,9:0:0"),
        table("date,time", "03/09/2024,11:59:50 PM", "03/10/2024,12:00:10 AM"),
        table("date,time", "09/03/2024,23:59:50", "10/03/2024,00:00:10"),
        table("date,time", "240309,075950", "240309,080010"),
        table("date,time", "90324,235950", "100324,10"),
        table("date", "09.03.2024 08:00:00", "09.03.2024 08:00:20"),
        table("date", '"Mar 9, 2024 8:00:00 AM"', '"Mar 9, 2024 8:00:20 AM"'),
        table("time,timestamp_ms,x,y", f"{DAY}T08:00:00Z,1,.1,.2", f"{DAY}T08:00:20Z,2,.3,.4"),
        table("device,speed,time", "mine,,0", "mine,1.5,20"),
        "node,time,lat,lon\n-,-,-,-\n1,0,45,9\n1,20,45.001,9\n",
        "time;lat;lon\nms;deg;°\n0;45,0;9\n20000;45,001;9\n",
    ],
)
def test_a_loggers_table_reads_as_it_is(trace, text):
    assert_is_the_walk(trace, text)


@pytest.mark.parametrize(
    ("header", "place"),
    [
        ("lat,N/S,lon,E/W", "33.5,S,70.25,W"),
        ("lat,N/S,lon,E/W", "-33.5,S,-70.25,W"),
        ("lat,lat_dir,lon,lon_dir", "33.5,south,70.25,west"),
        ("LATITUDE N/S,LONGITUDE E/W", "33.500000S,070.250000W"),
        ("lat,lon", "S 33.5°,w70.25"),
        ("lat,lon", "33°30'0\"S,70° 15.0' W"),
        ("lat,lon", "-33°30',-70.25°"),
    ],
)
def test_hemispheres_count(trace, header, place):
    for encoding in ("utf-8", "utf-16", "cp1252"):
        text = f"time,{header}\n0,{place}\n".encode(encoding)
        assert trace(text)["first_fix"] == [-33.5, -70.25]


def test_a_table_with_nodes_and_plain_seconds_keeps_its_clock(trace):
    info = trace(table("node,time", "4,1709971200", "6,1709971220"))
    assert (info["start"], info["end"]) == (1709971200, 1709971220)
    trace(table("node,time", "4,1709971200", "4,1709971220"), at=10)
    assert "starts later, at 1709971200 s" in trace.said


def test_a_row_with_an_empty_cell_is_skipped(trace):
    assert trace("t,x,y\n0,0,0\n1,7,\n4,8,0\n", at=1) == {"0": [2, 0]}


def test_a_first_row_in_the_south_is_no_row_of_units(trace):
    assert trace("time,lat,ns,lon,ew\n8:00,33°30',S,70°,W\n")["first_fix"] == [-33.5, -70]


def test_named_nodes_are_numbered_as_they_come(trace):
    text = "node,x,y\nwell,1,2\nbarn,3,4\n"
    assert trace(text)["names"] == ["well", "barn"]
    assert trace(text, at=0) == {"0": [1, 2], "1": [3, 4]}


def test_a_layout_may_be_drawn_around_0_0(trace):
    assert trace("lat,lon\n0,0\n0,0.001\n")["nodes"] == 2
    assert trace("lat,lon\n0,0\n45,9\n", at=0) == {"1": [0, 0]}
    assert "node 0 has no position" in trace.said


def test_a_row_of_units_is_no_node(trace):
    assert trace("t,id,x,y\n[s],,[m],[m]\n0,2,0,0\n4,2,8,0\n", at=1) == {"2": [2, 0]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (gpx(("08:00:00", 45, 9), ("08:00:00", 45.001, 9)), "all 2 points have one time"),
        (gpx(("1980-01-06T00:00:05", 45, 9), *WALK), "leaps from 1980-01-06 00:00:05 to 2024"),
        (gpx(("soon", 45, 9)), "line 2: a time must be like"),
        (gpx(("08:00:00", 95, 9)), "line 2: (95.0, 9.0) is no latitude"),
        (
            gpx(("08:00:00Z", 45, 9), ("09:00:10", 45, 9), zone=""),
            "line 3: this time has no time zone",
        ),
        (KML.format(TRACK.replace("<gx:coord/>", "")), "3 times for 2 places"),
        (KML.format("<LineString><coordinates>9,45</coordinates></LineString>"), "not a route"),
        ("<gpx>" + "<a>" * 200, "nest more than 100 deep"),
        (table("time", "01/02/2024 8:00", "05/02/2024 8:00"), "day or the month first"),
        (table("time", "2024-13-01 8:00", "2024-13-01 8:01"), "line 2: a date must be like"),
        (table("time", f"{DAY} 8:00", f"{DAY} 25:00"), "line 3: a time must be like"),
        (table("time", "45360.333333", "45360.333565"), "a spreadsheet's count of days"),
        (table("time (min)", 0, 1), "must be in metres, seconds or degrees, not 'min'"),
        ("x,y\nkm,km\n1,2\n", "must be in metres, seconds or degrees, not 'km'"),
        ("lat,lon\n-33N,70W\n", "a latitude of -33 can't be 'N'"),
        ("lat,lon\n33W,70S\n", "a latitude of 33 can't be 'W'"),
        ("time,tag_id,lat,lon\n0,a,45,9\n1,b,46,9\n2,a,45,9\n", "if 'tag_id' holds the ids"),
        ("time,who,lat,lon\n0,a,45,9\n0,b,46,9\n", "line 3: node 0 is in two places"),
        ("time,lat\n0,45\n", "no column is named `longitude`"),
        ("timestep_time;vehicle_x;vehicle_y\n0;1;2\n", "no column is named `vehicle_id`"),
        ("time,lat,lon\n0,0,0\n", "no row has a fix and a time"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused_with_its_cause(trace, text, cause):
    assert cause in trace(text)


@pytest.mark.parametrize("filler", [b"", b"\0" * 40, b"\xff" * 40])
def test_a_file_cut_anywhere_gives_its_whole_points(trace, filler):
    text = gpx(*WALK, ("08:00:30", 45.002, 9))
    ends = [at + len("</trkpt>") for at in range(len(text)) if text.startswith("</trkpt>", at)]
    for size in range(ends[0], len(text), 7):
        assert trace(text[:size].encode() + filler)["fixes"] == sum(end <= size for end in ends)
        assert "ends early" in trace.said
    assert trace(text)["fixes"] == 3 and not trace.said


def test_kml_and_tcx_may_be_cut_short_too(trace):
    kml = KML.format(TRACK)
    assert trace(kml[: kml.index("45.001")])["fixes"] == trace(TCX[:-60])["fixes"] == 1


def test_a_kmz_is_read_without_its_icons(trace, tmp_path):
    with zipfile.ZipFile(tmp_path / "walk.kmz", "w") as archive:
        archive.writestr("doc.kml", KML.format(TRACK))
        archive.writestr("files/pin.png", b"\x89PNG")
    assert_is_the_walk(trace, (tmp_path / "walk.kmz").read_bytes(), skipped=1)


@pytest.mark.parametrize(
    "text",
    [
        gpx(WALK[0], (f"{WRAPPED}T08:00:20", 45.001, 9)),
        gpx((f"{WRAPPED}T08:00:00", 45, 9), WALK[1]),
        rmc("080000") + rmc("080020", "4500.060,N,00900.000,E", "240704"),
        table("time", f"{DAY}T08:00:00Z", f"{WRAPPED}T08:00:20Z"),
    ],
)
def test_a_week_number_that_wraps_within_a_log_is_put_right(trace, text):
    assert_is_the_walk(trace, text)
    assert "1024 weeks apart" in trace.said


def test_logs_1024_weeks_apart_are_refused_or_moved_by_just_that(trace):
    logs = gpx(*WALK), gpx(("08:00:05", 45, 9), ("08:00:30", 45, 9), day=WRAPPED)
    assert "1024 weeks apart" in trace(*logs) and "--align" in trace.said
    assert trace(*logs, options=["--align"])["end"] == 30


def test_logs_that_never_overlap_are_refused_or_started_together(trace):
    logs = gpx(*WALK), gpx(("08:00:25", 45, 9), ("08:00:55", 45, 9))
    assert "never overlap in time: this starts at 2024-03-09 08:00:25" in trace(*logs)
    assert trace(*logs, options=["--align"])["end"] == 30
    assert trace(*logs, gpx(("08:00:10", 45, 9), ("08:00:40", 45, 9)))["end"] == 55


@pytest.mark.parametrize("zone", ["+01:00", "UTC+1", "Europe/Rome"])
@pytest.mark.parametrize(
    "local",
    [
        gpx(("09:00:00", 45, 9), ("09:00:25", 45, 9), zone=""),
        table("time", f"{DAY} 09:00:00", f"{DAY} 09:00:25"),
    ],
)
def test_a_log_without_a_zone_beside_one_with_it_needs_its_zone(trace, local, zone):
    assert "log1, line 2: this time has no time zone" in trace(gpx(*WALK), local)
    assert "--zone" in trace.said
    assert trace(gpx(*WALK), local, options=["--zone", zone])["end"] == 25
    assert trace(local, local)["end"] == 25


def test_a_zone_may_be_west_of_greenwich_and_must_be_one(trace):
    local = gpx(("03:00:00", 45, 9), ("03:00:25", 45, 9), zone="")
    assert trace(gpx(*WALK), local, options=["--zone", "UTC-5"])["end"] == 25
    for zone in ("Mars", "+99", "", "../x", "Europe"):
        assert "a time zone is like" in trace(local, options=["--zone", zone])


def test_the_hour_that_comes_twice_in_autumn_is_told_by_the_order(trace):
    text = table("time", "2024-10-27 02:59:50", "2024-10-27 02:00:10")
    assert trace(text, options=["--zone", "Europe/Rome"])["end"] == 20


def test_logs_of_any_formats_share_a_clock(trace):
    unix = table("time", 1709971210, 1709971240)
    info = trace(TCX, unix, rmc("080005") + rmc("080015"))
    assert (info["format"], info["nodes"], info["end"]) == ("csv+nmea+tcx", 3, 40)
    assert "this time has no date" in trace(TCX, table("time", "8:00:00", "8:00:20"))
    assert "only GPS logs" in trace(TCX, "time,x,y\n0,1,2\n")


def test_tables_keep_their_ids_unless_two_share_one(trace):
    four, six = (table("node,time", f"{node},0", f"{node},20") for node in (4, 6))
    assert list(trace(four, six, at=0)) == ["4", "6"]
    assert list(trace(four, four, at=0)) == ["0", "1"]
