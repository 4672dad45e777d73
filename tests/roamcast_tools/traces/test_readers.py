import gzip
import math
import random
import zipfile
from functools import reduce
from operator import xor

import pytest

from roamcast.errors import Refused
from roamcast_tools.cli import main
from roamcast_tools.traces import read_trace
from roamcast_tools.traces.limits import MAX_NODES, MAX_UNPACKED_BYTES


def nmea(*sentences):
    return "".join(f"${each}*{reduce(xor, each.encode()):02X}\n" for each in sentences)


def rmc(time, day="010124", latitude="4500.000"):
    return f"GPRMC,{time},A,{latitude},N,00900.000,E,0,0,{day},,,A"


def gga(time):
    return f"GPGGA,{time},4500.000,N,00900.000,E,1,04,2.0,100,M,,M,,"


def gpx(*points):
    body = "\n".join(
        f'<trkpt lat="{lat}" lon="{lon}"><time>2024-01-01T{time}Z</time></trkpt>'
        for time, lat, lon in points
    )
    return f'<?xml version="1.0"?>\n<gpx version="1.1"><trk><trkseg>{body}</trkseg></trk></gpx>\n'


NS2 = "$node_(4) set X_ 0\n$node_(4) set Y_ 0\n"
K7 = '{"node_count": 3}\ndatetime,src,dst,channel,mean_rssi,pdr,tx_count\n'
SAMPLES = {
    "ns-2": NS2 + '$ns_ at 2.0 "$node_(4) setdest 30.0 40.0 5.0"\n',
    "bonnmotion": "0.0 0.0 0.0 10.0 30.0 40.0\n0.0 5.0 5.0\n",
    "k7": K7 + "2018-01-11T16:00:00.0,0,1,11,-70.5,0.9,100\n",
    "one": "1.0 CONN 1 2 up\n4.5 CONN 2 1 down\n",
    "sociopatterns": "20 1 2\n40 2 1\n100 1 3\n",
    "gpx": gpx(("10:00:00", 45, 9), ("10:00:10", 45.001, 9)),
    "nmea": nmea(rmc("100000"), gga("100000"), rmc("100001", latitude="4500.010")),
    "kml": "<kml><Track>\n<when>2024-01-01T10:00:00Z</when>\n<coord>9 45 0</coord></Track></kml>\n",
    "tcx": "<TrainingCenterDatabase><Trackpoint>\n<Time>2024-01-01T10:00:00Z</Time><Position>"
    "<LatitudeDegrees>45</LatitudeDegrees><LongitudeDegrees>9</LongitudeDegrees>\n"
    "</Position></Trackpoint></TrainingCenterDatabase>\n",
    "sumo-fcd": "timestep_time;vehicle_id;vehicle_x;vehicle_y\n0.00;4;1.5;2\n1.00;4;9.5;2\n",
    "one-movement": "0 10 0 99 0 99\n0 4 1.5 2\n10 4 50 2\n",
    "csv": "node,x,y\n1,10.5,20\n7,1250.75,-4\n",
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "trace"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_trace(path)

    return read


@pytest.mark.parametrize("format", SAMPLES)
def test_a_format_is_told_by_content_however_it_was_saved(read, tmp_path, format):
    text = SAMPLES[format]
    with zipfile.ZipFile(tmp_path / "packed", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/trace.txt", text)
        archive.writestr("__MACOSX/folder/._trace.txt", "\0\5")
    clean = read(text)
    assert clean.format == format
    for saved in (
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.replace("\n", "\r"),
        text.encode("utf-16"),
        "\n" + text.replace("\n", "\n\n"),
        text.rstrip(),
        gzip.compress(text.encode()),
        (tmp_path / "packed").read_bytes(),
    ):
        assert read(saved) == clean


@pytest.mark.parametrize("format", sorted(SAMPLES.keys() - {"gpx", "kml", "tcx"}))
def test_letter_case_does_not_matter(read, format):
    text = SAMPLES[format]
    assert read(text.swapcase().replace("NODE_COUNT", "node_count")) == read(text)


@pytest.mark.parametrize("format", SAMPLES)
def test_a_damaged_file_is_read_or_refused(read, format):
    chance = random.Random(format)
    refused = 0
    for _ in range(300):
        data = bytearray(SAMPLES[format].encode())
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            junk = [b"", b"\n", b"\0", b",", b'"', b"-", b"nan", b"1e999", b"9" * 30, b"\xff", b" "]
            data[at : at + chance.randrange(6)] = chance.choice(junk)
        try:
            assert math.isfinite(read(bytes(data)).end)
        except Refused:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    "text",
    [
        "Node ID;X (m);Y (m)\n1;10,5;20\n7;1.250,75;-4\n",
        'Survey, May\n\ny,name,id,x\n20,"a, b",1,10.5\n,,,\n-4,c,7,"1,250.75"\n',
        "sep=;\nnode;x;y;\n1;10.5;20;\n# moved, later\n7;1 250.75;\u22124;\n",
        "node\tx\ty\n1.0\t10,5\t20\n7.0\t1250,75\t-4\n",
        "# node x y\n1  10.5 20\n7  1250.75 -4 \n",
    ],
)
def test_a_spreadsheets_positions_read_like_clean_ones(read, text):
    assert read(text).tracks == read(SAMPLES["csv"]).tracks


def test_the_other_numbers_settle_a_doubtful_mark(read):
    assert read("x;y\n1.234;0,5\n").tracks[0].at(0) == (1234, 0.5)
    assert read("x;y\n1.234;0.5\n").tracks[0].at(0) == (1.234, 0.5)
    assert read("x,y\n1.234,5\n").tracks[0].at(0) == (1.234, 5)


def test_timed_positions_are_joined_by_straight_lines(read):
    track = read("time,node,x,y\n10,3,100,0\n0,3,0,0\n").tracks[3]
    assert [track.at(time) for time in (-1, 2.5, 99)] == [(0, 0), (25, 0), (100, 0)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no data"),
        ("hello\n", "line 1: 'hello' starts no known trace"),
        ("x;y\n1.234;5\n", "line 2: '1.234' could be thousands or decimals"),
        ("x,y\n1,5,2,5\n", "line 2: 4 values under 2 headings"),
        ("x,y\n1,2\n#DIV/0!,3\n", "line 3: x must be a number"),
        ("x,y\n1,nan\n", "line 2: y must be a number"),
        ("x (km),y (km)\n1,2\n", "line 1: .* must be in metres"),
        ("node,x\n1,2\n", "line 1: no column is named `y`"),
        ("sensor,x,y\n5,1,2\n", "line 1: no column is named `node`; if 'sensor'"),
        ("node,x,y\n1,0,0\n\n1,5,5\n", "line 4: node 1 is in two places"),
        ('node,x,y,note\n1,0,0,"a\n2,5,5,b\n', "quotation mark"),
        ("lat,lon\n91,0\n", "line 2: .* no latitude"),
        ("1 100 200\n2 300 400\n", "line 2: .* add the header"),
        (NS2 + "exec touch ran\n", "line 3: not an ns-2 movement command"),
        (NS2 + '$ns_ at 1 "$node_(4) setdest 1 2 -3"\n', "line 3: the speed is negative"),
        (NS2 + '$ns_ at 1 "$node_(5) setdest 1 2 3"\n', "line 3: node 5 has no starting"),
        ("0.0 1.0 1.0\n0.0 1.0 1.0 5.0\n", "line 2: 4 numbers"),
        ("5.0 1.0 1.0 4.0 2.0 2.0\n", "line 1: .* times go backwards"),
        ("1.0 CONN 1 2 down\n", "line 1: the link 1-2 goes down but never came up"),
        (K7 + "2018-01-11T16:00:00,0,1,11,-70,90,100\n", "line 3: pdr is a share"),
        (SAMPLES["gpx"].replace("</trk>", "</track>"), "line 3: not valid GPX: mismatched tag"),
        ('<!DOCTYPE gpx [<!ENTITY a "b">]><gpx version="1.1"/>', "XML entities"),
        (nmea("GPRMC,,V,,,,,,,,,,N"), "no point has both a position and a time"),
        (nmea(rmc("120000"), rmc("100000")), "line 2: time runs backwards"),
        (gzip.compress(b"node,x,y\n1,2,3\n", mtime=0)[:-9], "damaged"),
    ],
)
def test_a_mistake_is_refused_with_its_place(read, content, message):
    with pytest.raises(Refused, match=f"trace.*{message}"):
        read(content)


def test_a_file_that_unpacks_past_the_limit_is_refused(read):
    with pytest.raises(Refused, match="the limit is 128 MiB"):
        read(gzip.compress(bytes(2**20)) * (MAX_UNPACKED_BYTES // 2**20 + 1))


def test_too_many_lines_are_refused(read):
    with pytest.raises(Refused, match="the limit is 4,000,000 lines"):
        read("\n" * 4_000_001)


def test_too_many_nodes_are_refused(read):
    with pytest.raises(Refused, match="the limit is 20,000"):
        read("x,y\n" + "1,2\n" * (MAX_NODES + 1))


def test_a_new_destination_takes_over_from_where_the_node_is(read):
    later = '$ns_ at 5 "$node_(4) setdest 50 100 10"\n'
    track = read(NS2 + later + '$ns_ at 0 "$node_(4) setdest 100 0 10"\n').tracks[4]
    assert [track.at(time) for time in (5, 10, 99)] == [(50, 0), (50, 50), (50, 100)]


def test_a_timed_set_is_a_jump_and_speed_zero_is_a_stop(read):
    commands = (0, "setdest 100 0 10"), (2, "setdest 100 0 0"), (8, "set Y_ 7")
    text = NS2 + "".join(f'$ns_ at {at} "$node_(4) {what}"\n' for at, what in commands)
    track = read(text).tracks[4]
    assert [track.at(7.9), track.at(8)] == [(20, 0), (20, 7)]


def test_heights_in_a_3d_file_are_left_out(read):
    assert read("#3D\n0.0 0.0 0.0 9.0 10.0 20.0 40.0 9.0\n").tracks[0].at(5) == (10, 20)


def test_a_round_without_a_row_counts_as_nothing_delivered(read):
    rows = ("16:00:00,0,1,11,-70,1.0", "16:00:02,0,2,11,-80,0.6", "18:30:00,0,1,11,-72,0.8")
    trace = read(K7 + "".join(f"2018-01-11T{row},100\n" for row in rows))
    assert trace.channels == {11: {(0, 1): (pytest.approx(0.9), -71), (0, 2): (0.3, -80)}}


def test_adjacent_slots_are_one_contact_whichever_node_comes_first(read):
    assert read(SAMPLES["sociopatterns"]).contacts == [(1, 2, 0, 40), (1, 3, 80, 100)]


def test_degrees_become_metres_east_and_north(read):
    # On WGS 84 at 45 degrees, a degree is 111,132 m of latitude and 78,847 m of longitude.
    track = read(gpx(("10:00:00", 45, 9), ("10:00:10", 45.001, 9.001))).tracks[0]
    assert track.at(10) == pytest.approx((78.847, 111.132), abs=0.002)


def test_a_capture_may_start_with_any_bytes(read):
    for noise in (b"\0\0", b"b\0\xb5", b"\xb5b\x01\x81"):
        assert read(noise + SAMPLES["nmea"].encode()) == read(SAMPLES["nmea"])


def test_a_log_without_dates_runs_on_past_midnight(read):
    assert read(nmea(gga("235959"), gga("000002"))).end == 3


def test_a_sentence_with_a_wrong_checksum_is_skipped_and_counted(read):
    text = nmea(rmc("100000"), rmc("100001"), rmc("100002")).replace("100001", "100009")
    facts = read(text).facts
    assert (facts["fixes"], facts["skipped"]) == (2, 1)


def test_gps_logs_in_one_archive_share_a_clock_and_an_origin(tmp_path):
    with zipfile.ZipFile(tmp_path / "trial.zip", "w") as archive:
        archive.writestr("a.gpx", gpx(("10:00:00", 45, 9)))
        archive.writestr("b.log", nmea(gga("100029"), rmc("100030", latitude="4500.060")))
    trace = read_trace(tmp_path / "trial.zip")
    assert (trace.nodes, trace.end) == ([0, 1], 30)
    assert trace.tracks[1].at(30) == pytest.approx((0, 111.132), abs=0.002)


def test_positions_of_a_contact_list_are_refused(tmp_path, capsys):
    (tmp_path / "one.txt").write_text(SAMPLES["one"])
    assert main(["trace", "at", str(tmp_path / "one.txt"), "1"]) == 2
    assert "has links but no positions" in capsys.readouterr().err


def test_a_table_from_numpy_savetxt_has_whole_ids(tmp_path):
    path = tmp_path / "saved.txt"
    path.write_text(f"# node time x y\n{12:.18e} {0:.18e} {1.5:.18e} {-2:.18e}\n")
    assert {node: track.at(0) for node, track in read_trace(path).tracks.items()} == {12: (1.5, -2)}
    path.write_text(path.read_text().replace("1.20", "1.25"))
    with pytest.raises(Refused, match="line 2: a node id is a whole number"):
        read_trace(path)
