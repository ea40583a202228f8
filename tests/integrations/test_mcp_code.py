"""Code mode over MCP: a script pauses at each write, and goes on after the answer."""

import asyncio
from contextlib import closing, suppress

import pytest
from mcp import Client, InputRequiredRoundsExceededError, types

from adapter import ActionPlanner
from adapter.integrations.mcp import mcp_server
from tests.integrations.team import YES, Notes, Provider, Team
from tests.integrations.test_mcp import User, both_paths, on_stdio, session, text, texts
from tests.integrations.test_team import NOTES, SECRETS

ADD_THREE = 'for text in ["a", "b", "c"]:\n    createTodo(text=text)\nlen(getTodos())'


def run(todo, code, user=None, mode="auto", **options):
    server = mcp_server(ActionPlanner(todo, embedder=None).as_toolset(code=True), **options)
    return session(server, ("run_code", {"code": code}), mode=mode, elicitation_callback=user)[1][0]


def test_the_command_offers_two_tools_and_asks_about_each_write(todo, sample_url):
    user = User("accept", "accept", "accept")
    tools, (found, result) = session(
        on_stdio(sample_url, "--code", "--embedder", "none"),
        ("search_tools", {"query": "create a task"}),
        ("run_code", {"code": ADD_THREE}),
        elicitation_callback=user,
    )
    assert {name: tool.annotations.read_only_hint for name, tool in tools.items()} == {
        "search_tools": True,
        "run_code": False,
    }
    assert "createTodo(" in text(found)
    assert [question[-4:] for question in user.questions] == ['"a"}', '"b"}', '"c"}']
    assert "3" in text(result)
    assert texts(todo) == ["a", "b", "c"]


@both_paths
def test_the_rest_of_one_tools_calls_can_be_approved_at_once(todo, mode):
    user = User("all", "decline")
    result = run(todo, f"{ADD_THREE}\ndeleteTodo(id=1)", user, mode)
    assert [question.splitlines()[0] for question in user.questions] == ["Allow createTodo?", "Allow deleteTodo?"]
    assert result.is_error
    assert texts(todo) == ["a", "b", "c"]


@both_paths
@pytest.mark.parametrize(("action", "reason"), [("decline", "declined"), ("cancel", "not a refusal")])
def test_after_any_other_answer_the_model_is_told_which_writes_ran(todo, mode, action, reason):
    result = run(todo, ADD_THREE, User("accept", action), mode)
    assert reason in text(result)
    assert "createTodo(text='a')" in text(result)
    assert texts(todo) == ["a"]


@pytest.mark.parametrize("rounds", [10, 20])
def test_the_model_learns_what_a_script_wrote_before_its_client_dropped_it(todo, rounds):
    server = mcp_server(ActionPlanner(todo, embedder=None).as_toolset(code=True))

    async def run():
        async with Client(
            server, elicitation_callback=User(*["accept"] * 12), input_required_max_rounds=rounds
        ) as client:
            with suppress(InputRequiredRoundsExceededError):
                await client.call_tool("run_code", {"code": "for n in range(12):\n    createTodo(text=str(n))"})
            return [await client.call_tool("run_code", {"code": "1"}) for _ in range(2)]

    first, second = asyncio.run(run())
    assert len(texts(todo)) == min(rounds, 12)
    assert ("createTodo(text='9')" in text(first)) == first.is_error == (rounds == 10)
    assert not second.is_error


def test_a_client_that_cannot_ask_runs_writes_only_with_allow_writes(todo):
    assert "--allow-writes" in text(run(todo, ADD_THREE))
    assert not run(todo, ADD_THREE, allow_writes=True).is_error
    assert texts(todo) == ["a", "b", "c"]


def test_a_paused_script_is_its_users_outlives_its_worker_and_goes_on_once(tmp_path):
    code = {"code": 'addNote(text="a")\naddNote(text="b")\nwhoAmI()'}

    def step(client, asked=None):
        answer = {"input_responses": {"consent": YES}, "request_state": asked.request_state} if asked else {}
        return client.session.call_tool("run_code", code, allow_input_required=True, **answer)

    async def up_to_the_second_write():
        async with team.client("ann") as client:
            assert "ann" in text(await client.call_tool("run_code", {"code": "whoAmI()"}))
            return await step(client, await step(client))

    async def answer_many_times(asked):
        async with team.client("ann") as anns, team.client("bob") as bobs:
            assert (await step(bobs, asked)).is_error
            return await asyncio.gather(*(step(anns, asked) for _ in range(4)))

    with closing(Provider()) as provider, closing(Notes()) as notes:
        team = Team(provider, tmp_path)
        team.configure(NOTES.format(notes.url))
        with team.running("--code", "--embedder", "none", **SECRETS):
            asked = asyncio.run(up_to_the_second_write())
            for worker in team.workers:
                worker.kill()
        assert isinstance(asked, types.InputRequiredResult)
        with team.running("--code", "--embedder", "none", **SECRETS):
            results = asyncio.run(answer_many_times(asked))
    assert sorted(result.is_error for result in results) == [False, True, True, True]
    assert notes.written == [("ann", "/notes?text=a"), ("ann", "/notes?text=b")]
