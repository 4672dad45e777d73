"""The gateway's database, its exports, and its messages to a broker."""

import io
import json
import shutil
from contextlib import closing

import pyarrow.parquet
import pytest

from roamcast_gateway import database, export, readings
from roamcast_gateway.network import Network
from roamcast_gateway.search import Query, search
from roamcast_gateway.shelf import Shelf
from roamcast_gateway.store import Store
from roamcast_host.jsonform import dumps
from roamcast_host.protocol import Event
from samples import READING, every, every_release, lacking, unpack


@pytest.fixture
def store(release, tmp_path):
    with closing(
        Store(unpack(release / "linux/gateway.tar.xz", tmp_path) / "gateway.db")
    ) as opened:
        yield opened


def found(store, filter):
    with database.reading(store.path) as db:
        return search(db, Query.read(filter), 1000).events


@every_release
def test_a_database_gives_its_events_through_its_index(store):
    [reading] = found(store, "kind = 'temp'")
    assert (reading.source, reading.attrs) == (2, READING)
    assert len(found(store, "kind = 'count' AND n = 5")) == 2048 // 8
    report = readings.report(found(store, "roamcast = 'telemetry' AND lat > 0")[0].attrs)
    assert (report["stack"], report["position"]) == ("adaptive", {"lat": 45.5, "lon": 9.25})
    assert [peer["id"] for peer in report["neighbours"]] == [1]


@every_release
def test_a_database_gives_what_the_gateway_knew_of_nodes_and_broker(store):
    _, far = Network(store, {}).nodes()
    values = {(each["kind"], each["attribute"]): each["value"] for each in far["values"]}
    assert (far["id"], far["position"]["lat"], values["temp", "value"]) == (2, 45.5, 31.5)
    assert far["full"] == []
    assert store.note("mqtt filters") == ["valves/#"]
    assert found(store, "kind = 'temp'")[0].seq <= store.note("mqtt sent") <= store.last


@every_release
def test_a_database_reads_the_same_before_and_after_a_gateway_has_added_to_it(release, tmp_path):
    def events():
        with database.reading(path) as db:
            return list(database.in_time_order(db))

    path = unpack(release / "linux/gateway.tar.xz", tmp_path) / "gateway.db"
    untouched, before = path.read_bytes(), events()
    assert (len(before) > 2048, path.read_bytes()) == (True, untouched)
    with closing(Store(path)) as store:
        late = Event("2-0123456789abcdef-0", 2, 0, {}, age_bound=True, late=True, latest="01")
        added = store.add([(late, before[-1].time_ms + 1)])
    assert events() == before + added
    assert (events()[-1].time_bound, events()[-1].late, events()[-1].latest) == (True, True, b"\1")


def exported(store, ending):
    out = io.BytesIO()
    export.WRITERS[ending](lambda: iter(found(store, "kind = 'temp'")), out)
    return out.getvalue()


@every_release
def test_exports_come_out_as_they_did(release, store):
    assert exported(store, "csv") == (release / "linux/export.csv").read_bytes()
    table = pyarrow.parquet.read_table(io.BytesIO(exported(store, "parquet")))
    assert table == pyarrow.parquet.read_table(release / "linux/export.parquet")
    old = json.loads((release / "linux/export.jsonl").read_text())
    new = json.loads(exported(store, "jsonl"))
    assert (new | {"age_ms": old["age_ms"]}).items() >= old.items()


@every_release
def test_an_event_has_the_fields_that_a_broker_was_sent(release, store):
    old = json.loads((release / "linux/mqtt.json").read_text())
    new = json.loads(dumps(found(store, "kind = 'temp'")[0].fields()))
    assert lacking(old, new | {database.OWN: 1}) == []
    assert (new["id"], new["time"], new["attrs"]) == (old["id"], old["time"], old["attrs"])


@every("linux/gateway-files")
def test_received_files_are_still_listed(path, tmp_path):
    shutil.copytree(path, tmp_path / path.name)
    [entry] = Shelf(str(tmp_path), "TRUE", 1).entries()
    assert entry.items() >= {"name": "a.txt", "source": 11, "attrs": {"kind": "note"}}.items()
