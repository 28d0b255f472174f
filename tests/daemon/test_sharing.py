from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from woodward.agent.daemon.sharing import assign


def live(wants, held):
    agents = [{"name": f"agent/{agent}", "holder": agent, "wants": names} for agent, names in wants.items()]
    return agents + [{"name": name, "holder": holder, "wants": None} for name, holder in held.items()]


@given(st.integers(1, 5), st.integers(1, 20), st.data())
def test_work_levels_out_and_then_stays_put(agents, shards, data):
    names = [f"shard/m/{number}" for number in range(shards)]
    wants = {f"a{number}": names for number in range(agents)}
    held = data.draw(st.dictionaries(st.sampled_from(names), st.sampled_from([*wants, "gone"])))
    for _ in range(3):
        held = assign(live(wants, held))
    loads = [Counter(held.values())[agent] for agent in wants]
    assert (sum(loads), max(loads) - min(loads) <= 1) == (shards, True)
    assert assign(live(wants, held)) == held


def test_local_work_goes_only_to_an_agent_that_can_do_it():
    wants = {"a": ["shard/host/0", "shard/logs/0", "shard/sql/0"], "b": ["shard/sql/0"]}
    assert assign(live(wants, {})) == {"shard/host/0": "a", "shard/logs/0": "a", "shard/sql/0": "b"}
