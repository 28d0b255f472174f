import subprocess
import sys


def test_the_warm_up_runs_to_its_end_in_silence(kernels):
    done = subprocess.run([sys.executable, "-m", "woodward.agent.daemon.rehearsal"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_hard_limit_alerts_before_the_models_can_run_and_the_journal_replays_so(project):
    project.configure(source={"type": "gauge", "path": "count"}, above=0.5)
    (monitor,) = project.monitors()
    monitor.read_ahead()
    assert monitor.can_poll_without_models
    monitor.has_models, project.now = False, project.now + 15
    assert [alert["incidents"][0]["kind"] for alert in project.poll()] == ["limit"]
    assert not monitor.can_poll_without_models
    project.crash()
    (monitor,) = project.monitors()
    assert monitor.journal.state.facts.readings
    assert all(
        not arrays["records"][:, 16:].any() for name, arrays in monitor.journal.state.detector.dump() if "/" in name
    )
