import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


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


def test_the_warm_up_reaches_every_kernel_of_a_poll_in_silence(kernels):
    modules = [kernel for folder in ("series", "detection") for kernel in (ROOT / "agent" / folder).glob("*.py")]
    names = [".".join(["woodward", *path.relative_to(ROOT).with_suffix("").parts]) for path in modules]
    program = f"""
import importlib, sys
from woodward.agent.daemon.rehearsal import PARTS
PARTS["rest"]()
found = (item for name in {names} for item in vars(importlib.import_module(name)).items())
sys.exit(" ".join(name for name, kernel in found if getattr(kernel, "signatures", None) == []) or 0)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
