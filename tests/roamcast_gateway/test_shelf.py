import pytest

from files import content
from gateways import Gateway
from nodes import PATIENCE
from roamcast.errors import NoSubscriber, Refused
from roamcast_gateway.shelf import Shelf
from roamcast_host import destination
from roamcast_host.client import Client
from roamcast_host.destination import File


@pytest.mark.slow
def test_files_are_listed_downloaded_outlast_a_restart_and_give_way(machine, tmp_path):
    node = machine.lone_node("--id", 4)
    gateway = Gateway(machine, node.state, "--filter", "kind = 'map'", "--files-mb", 0.05)

    def send(name, size, kind="map", wait=PATIENCE):
        (tmp_path / name).write_bytes(content(size))
        with Client(node.state) as client:
            return client.send_file(tmp_path / name, {"kind": kind}, wait=wait, timeout=PATIENCE)

    assert send("old", 30_000) == send("<é>.html", 30_001) == [4]
    with pytest.raises(Refused, match="--files-mb"):
        send("large", 60_000)
    with pytest.raises(NoSubscriber):
        send("unwanted", 10, "scan", wait=0.5)
    assert gateway.events("roamcast = 'file'") == []
    gateway.kill()
    gateway.start()

    [file] = gateway.get("/api/files")["files"]
    assert (file["name"], file["source"], file["attrs"]) == ("<é>.html", 4, {"kind": "map"})
    answer = gateway.http.get(f"/api/files/{file['id']}")
    assert answer.content == content(30_001)
    assert answer.headers["content-type"] == "application/octet-stream"
    assert answer.headers["content-disposition"].startswith("attachment")
    assert gateway.http.get("/api/files/old").status_code == 404
    assert not (node.state / "gateway-files/old").exists()


@pytest.mark.parametrize(
    ("index", "cause"),
    [("{", "damaged"), ('{"v": 1, "files": [{}]}', "damaged"), ('{"v": 2}', "upgrade")],
)
def test_an_index_that_cannot_be_read_is_refused(tmp_path, index, cause):
    (tmp_path / "gateway-files").mkdir()
    (tmp_path / "gateway-files/.index.json").write_text(index)
    with pytest.raises(Refused, match=cause):
        Shelf(str(tmp_path), "TRUE", 1)


def test_files_leave_room_on_the_disk_for_events(tmp_path, monkeypatch):
    shelf, state = Shelf(str(tmp_path), "TRUE", 1024), str(tmp_path)
    monkeypatch.setattr(destination, "free_bytes", lambda _: 260_000_000)
    shelf.check_room(File("", "a", 2_000_000, "", 1, {}), 0, 0, state)
    with pytest.raises(Refused, match="no room"):
        shelf.check_room(File("", "a", 2_000_001, "", 1, {}), 0, 0, state)


def test_no_file_is_deleted_to_make_room_that_a_user_has_already_made(tmp_path):
    shelf, folder = Shelf(str(tmp_path), "TRUE", 0.001), tmp_path / "gateway-files"

    def keep(name, size):
        (folder / name).write_bytes(bytes(size))
        shelf.on_kept(File("", name, size, "", 1, {}))

    keep("old", 100)
    keep("moved", 800)
    (folder / "moved").unlink()
    keep("new", 800)
    assert [entry["name"] for entry in shelf.entries()] == ["new", "old"]
