"""Two real daemons share a PostgreSQL, and each serves the page."""

import pytest
from support.postgres import free_port
from support.project import Project, terminate, wait_for
from support.web import TOKEN, enter, press

expect = pytest.importorskip("playwright.sync_api", reason="the browser tests need the playwright package").expect
expect.set_options(timeout=20_000)


def test_what_is_done_on_one_agents_page_shows_on_the_others(tmp_path, postgres, page, kernels, short_leases):
    with Project(tmp_path, postgres.fresh_database()) as project:
        project.configure(detect=False, above=150, absent_after="never", shards=2, every="0.2s")
        daemons = {}
        for port in free_port(), free_port():
            project.write(web={"listen": f"127.1:{port}", "token": TOKEN})  # which the agent takes for the network
            daemon = daemons[f"http://127.0.0.1:{port}"] = project.spawn()
            wait_for(lambda daemon=daemon: "started" in daemon.log())
        wait_for(lambda: len({row["holder"] for row in project.store.leases.live() if "shard/" in row["name"]}) == 2)
        project.feed({f"s{n}": [1, 200] for n in range(6)})
        wait_for(lambda: len({row["id"] for alert in project.alerts() for row in alert["incidents"]}) == 6)
        (one, other), path = daemons, f"/incidents/{project.rows('incidents')[0]['id']}"
        for url in one, other:
            assert page.goto(url).status == 401
            enter(page, TOKEN)
            expect(page.get_by_role("heading", level=1)).to_have_text("6 open incidents")

        page.goto(one + path)
        press(page, "Acknowledge")
        expect(page.get_by_role("status")).to_contain_text("Acknowledged 6 incidents")
        page.goto(other + path)
        expect(page.get_by_text("acknowledged", exact=True)).to_be_visible()
        terminate(daemons[one])
        project.feed({f"s{n}": [1] * 5 for n in range(6)})
        wait_for(lambda: project.alerts()[-1]["status"] == "resolved")
        page.goto(other)
        expect(page.get_by_role("heading", level=1)).to_have_text("No open incidents")
        assert [alert["kind"] for alert in project.alerts()].count("opened") == 1
