from support.project import with_outages


def test_times_are_in_the_zone_of_each_rows_monitor_and_can_be_pasted(project):
    tape = project.settings["monitors"]["m"] | {"absent_after": "never"}
    project.write(monitors={"tokyo": tape | {"timezone": "Asia/Tokyo"}, "plain": tape})
    project.feed(with_outages(601, 600))
    project.poll()
    for words in ["incidents"], ["status", "--series"], ["alerts"], ["snapshots", "list"]:
        lines = project.cli(*words).splitlines()[1:]
        assert {("tokyo" in line, "+09:00" in line) for line in lines} == {(True, True), (False, False)}, words
    assert "2026-01-03 02:00:00Z" in project.cli("incidents", "-m", "plain")
    opened = "2026-01-03 11:00:00+09:00"
    for words in ["incidents"], ["backtest"], ["backtest", "--stored"]:
        assert opened in project.cli(*words, "-m", "tokyo")
    assert project.rows("explain", "value", "-m", "tokyo", "--at", opened)[0]["time"] == "2026-01-03T02:00:00Z"
    assert "2100-01-01 09:00:00+09:00" in project.cli("silence", "-m", "tokyo", "--until", "2100-01-01T09:00")


def test_text_that_only_looks_like_a_time_is_left_alone(project):
    assert (text := "2026-13-45T00:00:00Z") in project.cli("silence", "disk*", "--for", "1h", "--comment", text)
