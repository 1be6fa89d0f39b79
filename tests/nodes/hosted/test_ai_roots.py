"""n8n's own root nodes, with native models, tools, parsers and memories attached."""

import json

from support import chain, postgres
from support.agents import CALCULATOR, in_order, with_model
from support.command import wait_until
from support.faults import killing_at_first_sight
from support.hosted import kill_during_request, kill_when
from support.http import with_credentials
from support.mcp import SdkServer
from support.models import ai_node, attach, calls, chat_model
from support.retrieval import fact_loader, login
from support.vendors import after_a_result, messaging


def older(kind, credential=None, **parameters):
    given = {"agent": kind, "promptType": "define", "text": "={{ $json.q }}", **parameters}
    return ai_node("Agent", "agent", 1.7, given, credential)


def action(name, given):
    return f"Action:\n```\n{json.dumps({'action': name, 'action_input': given})}\n```"


def reacting(body):
    """It works the question out, and would make up the result if it were not stopped."""
    question, _, result = body["messages"][-1]["content"].partition("Observation: ")
    if result:
        return f"Final Answer: {result.split()[0]}"
    return action("Calculator", question.split()[0]) + "\nObservation: 0"


def test_a_react_agent_calls_a_tool_in_a_step_for_each_item(services):
    services.chat = reacting
    document = with_model(older("reActAgent"), tool=CALCULATOR)
    done = services.run(document, [{"q": "6*7"}, {"q": "2+3"}])
    assert done.json() == [{"output": "42"}, {"output": "5"}]
    assert done.order == ["Start", "Calculator", "Calculator", "Agent"]
    assert len(services.chats) == 4


def test_a_react_agent_that_is_killed_in_each_turn_repeats_no_other(services, stepfold):
    answer, seen, processes = killing_at_first_sight()
    services.chat = lambda body: answer((reply := reacting(body))[:5], reply)
    file = stepfold.file(with_model(older("reActAgent"), tool=CALCULATOR))
    processes.append(stepfold.start("run", file, "--input", '[{"q": "6*7"}]'))
    while processes[-1].wait() != 0:
        assert len(processes) <= 2, processes[-1].stderr.read()
        processes.append(stepfold.start("resume", "last"))
    assert json.loads(processes[-1].stdout.read()) == [{"output": "42"}]
    assert seen == {"Actio": 2, "Final": 2}


def test_an_older_agent_gives_arguments_as_json_and_obeys_a_parser(services):
    code = {"jsCode": "return String(query.a + query.b)", "specifyInputSchema": True}
    tool = ai_node("Add", "toolCode", 1.3, code | {"jsonSchemaExample": '{"a": 1, "b": 2}'})
    parser = ai_node("Parse", "outputParserStructured", 1.2, {"jsonSchemaExample": '{"sum": 1}'})
    services.chat = in_order(action("Add", {"a": 4, "b": 5}), 'Final Answer: {"sum": 9}')
    document = with_model(older("reActAgent", hasOutputParser=True), tool=tool, parser=parser)
    assert services.run(document, [{"q": "Add"}]).json() == [{"output": {"sum": 9}}]
    assert "Observation: 9" in services.chats[1]["messages"][-1]["content"]


def test_a_plan_and_execute_agent_works_through_its_plan(services):
    plan = "Plan:\n1. Multiply them\n<END_OF_PLAN>"
    services.chat = in_order(plan, action("Calculator", "6*7"), "Final Answer: 42")
    document = with_model(older("planAndExecuteAgent"), tool=CALCULATOR)
    done = services.run(document, [{"q": "Six sevens?"}])
    assert (done.order, done.json()) == (["Start", "Calculator", "Agent"], [{"output": "42"}])


def test_the_sql_agent_queries_a_real_database_and_remembers(services):
    url = postgres.new_database()
    postgres.query(url, "create table public.pets as select 'Rex' as name")
    with_credentials(services.db, login(url))
    root = older("sqlAgent", "postgres", dataSource="postgres")
    document = with_model(root, memory=ai_node("Memory", "memoryBufferWindow", 1.3))
    query = "Action: query-sql\nAction Input: select name from public.pets"
    services.chat = in_order(query, "Final Answer: The dog", "Final Answer: Yes")
    done = services.run(document, [{"q": each, "sessionId": "s"} for each in ("Who?", "Sure?")])
    assert [each["output"] for each in done.json()] == ["The dog", "Yes"]
    assert '[{"name":"Rex"}]' in services.chats[1]["messages"][0]["content"]
    assert "Assistant: The dog" in services.chats[2]["messages"][0]["content"]


def charging_agent(services, pause_s=0):
    """The model has the SQL agent call a function that writes. Gives the database and workflow."""
    url = postgres.new_database()
    postgres.query(url, "create table public.charges (amount int)")
    body = f"insert into public.charges values (5); select 'Paid' from pg_sleep({pause_s})"
    postgres.query(url, f"create function public.charge() returns text language sql as $${body}$$")
    with_credentials(services.db, login(url))
    services.chat = lambda body: (
        "Final Answer: Done"
        if '"Paid"' in body["messages"][0]["content"]
        else "Action: query-sql\nAction Input: select public.charge()"
    )
    return url, with_model(older("sqlAgent", "postgres", dataSource="postgres"))


def charges_in(url):
    return len(postgres.query(url, "select * from public.charges"))


def test_the_sql_agent_repeats_no_statement_after_a_kill(services, stepfold):
    url, document = charging_agent(services)
    kill_during_request(4, services, stepfold, document, [{"q": q} for q in ("Ann", "Bob", "Cy")])
    resumed = json.loads(stepfold("resume", "last").stdout)
    assert [each["output"] for each in resumed] == ["Done"] * 3
    assert charges_in(url) == 3


def test_a_statement_of_the_sql_agent_that_is_in_doubt_holds_the_run(services, stepfold):
    url, document = charging_agent(services, pause_s=1)
    sleeping = "select 1 from pg_stat_activity where wait_event = 'PgSleep' and datname = %s"
    name = url.rpartition("/")[2]
    kill_when(lambda: postgres.query(url, sleeping, name), stepfold, document, [{"q": "Charge"}])
    assert "held" in stepfold("resume", "last", status=None).stderr
    stepfold("release", "last", "--arrived", "--reply", '[{"charge": "Paid"}]')
    assert json.loads(stepfold("resume", "last").stdout)[0]["output"] == "Done"
    wait_until(lambda: charges_in(url))
    assert charges_in(url) == 1


def test_the_sql_agent_is_told_of_a_statement_that_the_server_refuses(services):
    _, document = charging_agent(services)
    query = "Action: query-sql\nAction Input: select refund()"
    services.chat = in_order(query, "Final Answer: No")
    assert services.run(document, [{"q": "Refund"}]).json()[0]["output"] == "No"
    assert "function refund() does not exist" in services.chats[1]["messages"][0]["content"]


def test_the_first_version_of_the_summarization_chain_reads_a_native_loader(services):
    root = ai_node("Sum", "chainSummarization", 1, {"type": "stuff"})
    document = attach(chain(root), "Sum", model=chat_model(), document=fact_loader())
    done = services.run(document, [{"text": "Cats purr"}, {"text": "Dogs bark"}])
    assert done.json() == [{"response": {"text": "OK"}}] * 2
    assert '"Dogs bark"' in services.chats[1]["messages"][0]["content"]


def test_a_vendors_node_calls_a_hosted_tool(services):
    services.chat = after_a_result(calls(("Wikipedia", {"input": "owls"})))
    document = attach(
        chain(messaging(text="Hi")), "App", tool=ai_node("Wikipedia", "toolWikipedia")
    )
    assert services.run(document).order == ["Start", "Wikipedia", "App"]
    assert (
        "On owls" in json.loads(services.paths("/completions")[1].body)["messages"][-1]["content"]
    )


def test_mcp_client_calls_a_tool_of_the_official_server(services):
    from mcp.server.mcpserver import MCPServer

    shop = MCPServer("Shop")
    shop.add_tool(lambda name: f"{name} is in stock", "stock")
    with SdkServer(shop) as server:
        given = {"endpointUrl": server.url, "tool": {"__rl": True, "mode": "id", "value": "stock"}}
        given |= {"inputMode": "json", "jsonInput": "={{ { name: $json.name } }}"}
        done = services.run(chain(ai_node("Call", "mcpClient", 1.1, given)), [{"name": "Tea"}])
    assert done.json()[0]["content"] == [{"type": "text", "text": "Tea is in stock"}]
