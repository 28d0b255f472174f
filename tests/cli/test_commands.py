import csv
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from support.project import csv_text, with_outages

from woodward.agent.cli import woodward
from woodward.agent.cli.output import emit


def invoke(*words):
    return CliRunner().invoke(woodward, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "a [1].csv").write_text(csv_text(with_outages(900, 600)).replace("value", "=1+1"))
    return tmp_path / "a [1].csv"


def test_a_backtest_needs_no_config_and_writes_scores(data, tmp_path):
    result = invoke("backtest", data, "--set", "min_change=6", "--format", "jsonl", "--scores", tmp_path / "scores.csv")
    (incident,) = map(json.loads, result.stdout.splitlines())
    assert (incident["file"], incident["opened_at"]) == (str(data), "2026-01-03T02:00:00Z")
    assert incident["expected"][0] < 100 < incident["expected"][1] < incident["value"]
    with (tmp_path / "scores.csv").open() as file:
        scores = list(csv.DictReader(file))
    assert (len(scores), scores[0]["score"], scores[0]["series"]) == (900, "", "'=1+1")
    assert float(scores[600]["score"]) >= 1 > float(scores[599]["score"])
    assert scores[600]["time"] == incident["opened_at"]


def test_a_bad_file_fails_a_backtest_but_not_the_other_files(data, tmp_path):
    (tmp_path / "bad.csv").write_text("just,words\nhere,too\n")
    result = invoke("backtest", tmp_path / "bad.csv", data, "--format", "jsonl")
    assert result.exit_code == 1
    assert "bad.csv" in result.stderr
    assert str(data) in result.stdout


def test_a_backtest_does_not_write_over_its_input(data):
    before = data.read_text()
    assert invoke("backtest", data, "--scores", data).exit_code == 1
    assert data.read_text() == before


def test_a_backtest_of_a_monitor_reads_its_source_and_keeps_nothing(project):
    project.feed(with_outages(900, 600), history=True)
    assert [row["monitor"] for row in project.rows("backtest", "--monitor", "m")] == ["m"]
    assert not (project.folder / "state").exists()
    assert project.alerts() == []


def test_listing_commands_make_no_store(project):
    assert project.rows("status")[0]["readings"] == 0
    assert project.rows("incidents") == project.rows("snapshots", "list") == []
    assert not (project.folder / "state").exists()


def test_tables_show_other_peoples_text_as_text(project):
    project.feed({"\x1b[31m[bold]red\nalert": with_outages(400, 395)})
    project.poll()
    for words in (["status"], ["incidents"], ["incidents", project.rows("incidents")[0]["id"]], ["alerts"]):
        shown = project.cli(*words)
        assert "[bold]red" in shown
        assert "\x1b" not in shown
    assert "█" in project.cli("status")


def test_a_silence_can_be_made_listed_and_ended(project):
    (made,) = project.rows("silence", "disk*", "mount!=/", "--for", "2h", "--comment", "restore")
    assert made["match"] == {"series": "disk*", "mount": "!/"}
    assert (made.pop("matches"), "matches no series" in made.pop("reach")) == (0, True)
    assert project.rows("silence", "--list") == [made]
    assert project.rows("silence", "--end", made["id"]) == []


def test_notify_test_fires_resolves_and_reports_a_failure(project):
    project.write(notifiers=project.settings["notifiers"] | {"bad": {"type": "file", "path": "config.yaml/x"}})
    project.cli("notify-test", "ops")
    assert [alert["status"] for alert in project.alerts()] == ["firing", "resolved"]
    assert "bad: failed: file notifier" in invoke("notify-test", "bad", "-c", project.path).stdout


def test_a_copy_to_postgresql_goes_on_where_sqlite_stopped(project, postgres):
    project.feed(with_outages(900, 895))
    project.poll()
    project.stop()
    url = postgres.fresh_database()
    project.cli("db", "copy", url)
    project.write(store=url)
    assert "already at revision" in project.cli("db", "upgrade")
    project.feed(with_outages(60, seed=1))
    assert [alert["status"] for alert in project.poll()] == ["resolved"]
    assert project.rows("status")[0]["readings"] == 960


def test_completion_scripts():
    assert "_WOODWARD_COMPLETE" in invoke("completion", "zsh").stdout


@pytest.mark.parametrize(
    ("words", "absent"),
    [(["--help"], "numba sqlalchemy yaml"), (["check"], "numba sqlalchemy"), (["status"], "numba alembic httpx")],
)
def test_commands_import_only_what_they_need(project, words, absent):
    project.cli("db", "upgrade")
    script = "import sys; from woodward.agent.cli import woodward; woodward(standalone_mode=False); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *words], cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert set(absent.split()) & set(done.stdout.splitlines()[-1].split()) == set()


def test_a_table_fits_a_narrow_terminal(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "60")
    emit([{"id": "a", "spare": "x" * 30, "why": "word " * 30}], "table", ["id", "spare", "why"], spare=["spare"])
    lines = capsys.readouterr().out.splitlines()
    assert (lines[0], max(map(len, lines)) <= 60, "".join(lines).count("word")) == ("ID  WHY", True, 30)


def test_a_backtest_reads_a_file_as_a_log_when_told_to_or_named_so(tmp_path):
    (tmp_path / "app.log").write_text("".join(f"2026-01-01T00:{i:02}:00Z INFO served {i}\n" for i in range(60)))
    assert invoke("backtest", tmp_path / "app.log", "--source", "type=logs").exit_code == 0
    assert invoke("backtest", tmp_path / "app.log").exit_code == 0
