from roamcast_runtime.files.names import place, safe_name


def test_a_name_is_left_alone_unless_it_could_do_harm():
    for name in ("a.txt", "Übersicht 2024 (neu).tar.gz", "地図", "x" * 255):
        assert safe_name(name) == name
    for name, safe in (
        ("../../etc/passwd", "passwd"),
        ("C:\\boot.py", "boot.py"),
        ("..", "_."),
        ("/", "file"),
        ("", "file"),
        (".profile", "_profile"),
        ("-rf", "_rf"),
        ("a\0\n\x1b\x7f\u009b\u202eb", "a______b"),
    ):
        assert safe_name(name) == safe


def test_a_long_name_is_cut_between_characters_and_keeps_its_suffix():
    name = safe_name("é" * 300 + ".txt")
    assert name == "é" * 125 + ".txt"
    assert place(name, lambda each: each == name, lambda _: False)[0] == "é" * 124 + "-1.txt"


def test_a_taken_name_is_numbered_unless_it_has_the_same_content():
    taken = ["a.tar.gz", "a-1.tar.gz"].count
    assert place("a.tar.gz", taken, lambda _: False) == ("a-2.tar.gz", False)
    assert place("a.tar.gz", taken, lambda name: "1" in name) == ("a-1.tar.gz", True)
